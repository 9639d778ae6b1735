/** Splits `HOST` or `HOST:PORT`. An IPv6 host stands in brackets, which it loses. */
export function splitAddress(address: string, defaultPort: number): { host: string; port: number } {
  const [, host = '', port = defaultPort] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(address) ?? [];
  return { host, port: Number(port) };
}

/** Whether a username or password stands before the URL's host. */
export const hasCredentials = (url: string): boolean => /^[^/]*\/\/[^/]*@/.test(url);
