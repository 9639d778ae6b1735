export function client(gatewayUrl, token) {
  const call = (method) => async (path, body, extraHeaders) => {
    const raw = body === undefined || typeof body === 'string' || body instanceof Uint8Array;
    const response = await fetch(gatewayUrl + path, {
      method,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(!raw && { 'content-type': 'application/json' }),
        ...extraHeaders,
      },
      body: raw ? body : JSON.stringify(body),
    });
    const isEndless = response.headers.get('content-type') === 'text/event-stream';
    const text = await (isEndless ? response.body.cancel() : response.text());
    const isJson = /json(;|$)/.test(response.headers.get('content-type'));
    return {
      status: response.status,
      body: isJson ? JSON.parse(text) : text || undefined,
      headers: response.headers,
    };
  };
  return {
    token,
    get: call('GET'),
    put: call('PUT'),
    post: call('POST'),
    patch: call('PATCH'),
    delete: call('DELETE'),
  };
}

/** Each method takes `(path, body, headers)`. Text and bytes are sent as they are; anything else as JSON. */
export async function login(gatewayUrl, { clientId, clientSecret }) {
  const form = { grant_type: 'client_credentials', client_id: clientId, client_secret: clientSecret };
  const response = await fetch(`${gatewayUrl}/v1/token`, { method: 'POST', body: new URLSearchParams(form) });
  const body = await response.json();
  if (!response.ok) throw new Error(`could not log in: ${response.status} ${body.detail}`);
  return client(gatewayUrl, body.access_token);
}

/** The same client, with no token. */
export function stranger(gatewayUrl) {
  return client(gatewayUrl);
}
