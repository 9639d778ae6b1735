interface Question {
  /** Sent by HTTP Basic, so no redirect is followed. */
  account?: { username: string; password: string };
  /** With one, the request is a POST. */
  form?: Record<string, string>;
  timeoutMs: number;
}

/** A `failure` says why there was no answer. `body` is null for an answer that is not JSON. */
export type JsonAnswer = { failure: string } | { ok: boolean; status: number; body: unknown };

export async function askJson(url: string, { account, form, timeoutMs }: Question): Promise<JsonAnswer> {
  const credentials = account && Buffer.from(`${account.username}:${account.password}`).toString('base64');
  try {
    const response = await fetch(url, {
      ...(form && { method: 'POST', body: new URLSearchParams(form) }),
      headers: credentials === undefined ? {} : { authorization: `Basic ${credentials}` },
      redirect: 'error',
      signal: AbortSignal.timeout(timeoutMs),
    });
    return { ok: response.ok, status: response.status, body: await response.json().catch(() => null) };
  } catch (error) {
    return { failure: String((error as Error).cause ?? error) };
  }
}
