// Requests to the server, and the token that they carry. Paths are relative, so that a proxy may
// serve the dashboard under a prefix.

/** How long a request may take. A quick one tells whether the server is alive. */
export const QUICK_MS = 8_000;
export const QUESTION_MS = 60_000;

/** A failed request. Its status is 0 if there was no answer. */
export class RequestError extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  clear: () => sessionStorage.removeItem("token"),
};

/**
 * Gets `api/PATH`, with when the server computed it, and whether its last try at doing so again
 * failed. If `signal` aborts the request, the error is not a `RequestError`.
 */
export async function get(path, timeoutMs, signal) {
  const deadline = AbortSignal.timeout(timeoutMs);
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const signals = signal ? [deadline, signal] : [deadline];
  let response;
  let text;
  try {
    response = await fetch(`api/${path}`, { headers, signal: AbortSignal.any(signals) });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    const silence = `The server has not answered for ${timeoutMs / 1000} seconds.`;
    throw new RequestError(deadline.aborted ? silence : "The server cannot be reached.");
  }
  signal?.throwIfAborted();
  if (!response.ok) throw new RequestError(causeOf(response, text), response.status);
  return {
    text,
    computedAt: Date.now() - 1000 * Number(response.headers.get("age")),
    isStale: response.headers.get("cohortkit-cache") === "stale",
  };
}

/** The server gives a cause in JSON. A proxy's error page has none that is worth showing. */
function causeOf(response, text) {
  const fallback = `The server cannot be reached: the answer was ${response.status}.`;
  try {
    return JSON.parse(text).error ?? fallback;
  } catch {
    return fallback;
  }
}
