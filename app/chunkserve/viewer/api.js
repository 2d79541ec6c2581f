// HTTP calls to the server that served the page, and the token that goes with them.

const TOKEN_KEY = `chunkserve-token ${location.pathname}`;

/** The server's own account of why it said no. */
export class Refusal extends Error {
  constructor({ detail, status }) {
    super(detail);
    this.status = status;
  }

  get isTemporary() {
    return this.status >= 500 || this.status === 408 || this.status === 429;
  }
}

/** The token lasts as long as the tab, and never enters the URL. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY) ?? undefined,
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** A GET, or with a `body` a POST. */
export async function request(path, body) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const post = body && {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(path, post ?? { headers });
  if (response.ok) return response.json();
  const { status } = response;
  const problem = await response.json().catch(() => ({}));
  throw new Refusal({ status, detail: problem.detail ?? `the server answered ${status}` });
}
