"""A small installation with one of everything in it, and all that its users can see of it."""

from tests.site import Client, ids
from tests.uploads import upload

PASSWORD = "a long sample password"


def populate(site):
    """Returns each user's token."""
    ada = site.user("ada", password=PASSWORD, name="Ada Ö", bio='line\nbreak "quoted" \u2028 熱力学', verified=True)
    bob, cy, eve = site.users("bob", "Cy", "eve")
    dee = site.user("dee", private=True)
    ada.follow(bob, cy, dee)
    bob.follow(ada, dee)
    cy.follow(ada, bob, eve)
    dee.ok("POST", f"users/me/follow-requests/{ada.id}")
    first = ada.post("first #loom", data={"n": [1, 2.5]}, location="Oslo")
    reply = bob.post("a reply", replyTo=first, mediaIds=[upload(bob, alt="two colours")["mediaId"]])
    gone = cy.post("soon deleted", replyTo=reply)
    ada.post("under a deleted post", replyTo=gone)
    dee.post("for approved followers")
    eve.post("by a suspended account")
    cy.ok("POST", "posts", {"text": "sent once"}, headers={"Idempotency-Key": "once"})
    for fan in (bob, cy):
        fan.act("like", first)
    ada.act("like", reply)
    cy.act("repost", reply)
    bob.act("repost", first)
    ada.ok("PATCH", f"posts/{first}", {"text": "first, edited #loom"})
    cy.ok("DELETE", f"posts/{gone}")
    ada.act("mute", cy)
    dee.act("block", cy)
    site.admin.ok("POST", f"users/{eve.id}/suspension")
    site.settle()
    return {user.handle: user.secret for user in (ada, bob, cy, dee)}


def portrait(site, tokens):
    lists = ("posts", "followers", "following", "likes", "blocks", "mutes", "follow-requests")
    seen = {}
    for handle, token in tokens.items():
        user = Client(site, token)
        seen[handle] = {name: user.walk(f"users/me/{name}") for name in lists}
        seen[handle] |= {"me": user.get("users/me"), "feed": user.walk(limit=3)}
        links = [media["url"] for post in seen[handle]["feed"] for media in post["media"]]
        seen[handle]["files"] = [site.anonymous.request("GET", link).content.hex() for link in links]
        seen[handle]["found"] = ids(user.walk("search/posts", q="#loom", order="latest"))
    return seen
