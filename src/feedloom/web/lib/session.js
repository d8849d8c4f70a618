/** Who is signed in (`me`), and what the server allows (`instance`). Filled in at start. */
export const session = { me: null, instance: null };

export const isMe = (user) => user.userId === session.me?.userId;

/** A value in the browser's storage; setting it to null forgets it. */
const stored = (storage, key) => ({
  get: () => storage.getItem(`feedloom.${key}`),
  set: (value) => (value == null ? storage.removeItem(`feedloom.${key}`) : storage.setItem(`feedloom.${key}`, value)),
});

export const token = stored(localStorage, "token");
export const theme = stored(localStorage, "theme");
export const place = stored(localStorage, "place");
// The admin key can do anything, so it lasts only as long as the tab.
export const adminKey = stored(sessionStorage, "adminKey");

export function applyTheme() {
  document.documentElement.style.colorScheme = theme.get() ?? "";
}

/** Reloads, so that nothing one account was shown stays in memory for the next. */
export function switchAccount(newToken) {
  token.set(newToken);
  location.reload();
}
