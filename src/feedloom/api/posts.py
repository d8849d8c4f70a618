"""Posts, conversations, likes and reposts."""

from litestar import Response, Router, delete, get, patch, post
from litestar.params import JSONBody

from feedloom.actions import posts
from feedloom.actions.posts import NewPost, PostEdit
from feedloom.api import render, shapes
from feedloom.api.call import CREATES, LIMIT, Call, Cursor, Limit, Me, PostId, UserName, json_response, post_number
from feedloom.model.views import Entry
from feedloom.reads.posts import ancestors_of, find_post, likes_of, posts_of, replies_to
from feedloom.rules.cursors import parse_position


async def publish(request: Call, new: NewPost) -> Entry:
    author = request.caller.as_user()
    card = await posts.publish_post(request.ctx, author, new, request.retry(new))
    return Entry(card.id, card, author)


@post("/posts", opt=CREATES)
async def publish_post(request: Call, data: JSONBody[NewPost]) -> Response[shapes.Post]:
    return json_response(render.unmarked(request.ctx, await publish(request, data)))


@get("/posts/{postId:str}")
async def get_post(request: Call, post_id: PostId) -> Response[shapes.Post]:
    return await request.post_reply(await find_post(request.ctx, request.viewer, post_number(post_id)))


@patch("/posts/{postId:str}")
async def edit_post(request: Call, post_id: PostId, data: JSONBody[PostEdit]) -> Response[shapes.Post]:
    """An edit keeps the post's id and place."""
    await posts.edit_post(request.ctx, request.me, post_number(post_id), data)
    return await request.post_reply(await find_post(request.ctx, request.me, post_number(post_id)))


@delete("/posts/{postId:str}")
async def delete_post(request: Call, post_id: PostId) -> None:
    """The admin key, acting for no one, can delete any post."""
    await posts.delete_post(request.ctx, request.viewer, post_number(post_id), request.caller.operator)


@get("/posts/{postId:str}/replies")
async def list_replies(
    request: Call, post_id: PostId, cursor: Cursor = None, limit: Limit = LIMIT
) -> Response[shapes.PostList]:
    """Direct replies, oldest first."""
    page = await replies_to(request.ctx, request.viewer, post_number(post_id), parse_position(cursor, 0), limit)
    return await request.post_list(page)


@get("/posts/{postId:str}/ancestors")
async def list_ancestors(
    request: Call, post_id: PostId, cursor: Cursor = None, limit: Limit = LIMIT
) -> Response[shapes.PostList]:
    """The posts that lead to this one, oldest first. The cursor leads further up."""
    start = parse_position(cursor, post_number(post_id))
    return await request.post_list(await ancestors_of(request.ctx, request.viewer, start, limit))


@post("/posts/{postId:str}/like", status_code=204)
async def like_post(request: Call, post_id: PostId) -> None:
    await posts.like_post(request.ctx, request.me, post_number(post_id))


@delete("/posts/{postId:str}/like")
async def unlike_post(request: Call, post_id: PostId) -> None:
    await posts.unlike_post(request.ctx, request.me, post_number(post_id))


@post("/posts/{postId:str}/repost", status_code=204)
async def repost_post(request: Call, post_id: PostId) -> None:
    await posts.repost_post(request.ctx, request.me, post_number(post_id))


@delete("/posts/{postId:str}/repost")
async def undo_repost(request: Call, post_id: PostId) -> None:
    await posts.undo_repost(request.ctx, request.me, post_number(post_id))


@get("/users/{user:str}/posts")
async def list_posts(
    request: Call, user: UserName, cursor: Cursor = None, limit: Limit = LIMIT
) -> Response[shapes.PostList]:
    """A profile's posts, replies and reposts."""
    author = await request.visible_user(user)
    return await request.post_list(await posts_of(request.ctx, request.viewer, author, parse_position(cursor), limit))


@get("/users/{user:str}/likes")
async def list_likes(request: Call, user: Me, cursor: Cursor = None, limit: Limit = LIMIT) -> Response[shapes.PostList]:
    viewer = await request.oneself(user)
    return await request.post_list(await likes_of(request.ctx, viewer, parse_position(cursor), limit))


router = Router(
    "/api/v1",
    tags=["posts"],
    route_handlers=[
        *(publish_post, get_post, edit_post, delete_post, list_replies, list_ancestors),
        *(like_post, unlike_post, repost_post, undo_repost, list_posts, list_likes),
    ],
)
