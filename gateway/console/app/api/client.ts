/** Calls the public API, with types that are generated from its OpenAPI document. */
import type { Operations } from '../.api-types.ts';
import { currentToken, setToken } from './session.ts';

export type Operation = keyof Operations;
export type Answer<Name extends Operation> = Operations[Name]['answer'];
export type Body<Name extends Operation> = Operations[Name]['body'];
export type Item<Name extends Operation> = Answer<Name> extends { items: (infer Each)[] } ? Each : never;
export type Input<Name extends Operation> = Partial<Omit<Operations[Name], 'answer'>>;

export class ApiError extends Error {
  readonly status: number;
  readonly fields: { path: string; message: string }[];
  /** The state that a refused edit would drop. */
  readonly drops: string[];

  constructor(
    status: number,
    { detail, errors = [], drops = [] }: { detail?: string; errors?: ApiError['fields']; drops?: string[] },
  ) {
    super(detail ?? `The gateway answered ${status}`);
    this.status = status;
    this.fields = errors;
    this.drops = drops;
  }
}

const UNREACHABLE = { detail: 'The gateway cannot be reached' };

function urlOf<Name extends Operation>(name: Name, { params = {}, query = {} }: Input<Name>): string {
  const path = name
    .split(' ')[1]
    .replace(/\{(\w+)\}/g, (_, key: string) => encodeURIComponent((params as Record<string, string>)[key]));
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return `${path}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

export async function send<Name extends Operation>(
  name: Name,
  input: Input<Name>,
  init: RequestInit & { headers?: Record<string, string> } = {},
): Promise<Response> {
  const token = currentToken();
  const json = input.body === undefined ? undefined : JSON.stringify(input.body);
  const headers = {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(json && { 'content-type': 'application/json' }),
    ...init.headers,
  };
  const response = await fetch(urlOf(name, input), {
    method: name.split(' ')[0],
    body: json,
    ...init,
    headers,
  }).catch(() => {
    throw new ApiError(0, UNREACHABLE);
  });
  if (response.ok) return response;
  if (response.status === 401 && token === currentToken()) setToken(null);
  throw new ApiError(response.status, await response.json().catch(() => ({})));
}

export interface Tagged<Value> {
  answer: Value;
  etag: string;
}

export async function callTagged<Name extends Operation>(
  name: Name,
  input: Input<Name>,
  init?: Parameters<typeof send>[2],
): Promise<Tagged<Answer<Name>>> {
  const response = await send(name, input, init);
  // A proxy that compresses marks an ETag as weak, and If-Match takes only a strong one.
  const etag = response.headers.get('etag')?.replace(/^W\//, '') ?? '';
  return { answer: JSON.parse((await response.text()) || 'null'), etag };
}

export async function call<Name extends Operation>(
  name: Name,
  input: Input<Name> = {},
  init?: Parameters<typeof send>[2],
): Promise<Answer<Name>> {
  return (await callTagged(name, input, init)).answer;
}

/** Not with `fetch`, which tells no progress. */
export function upload<Name extends Operation>(
  name: Name,
  input: Input<Name>,
  file: File,
  onProgress: (share: number) => void,
): Promise<Answer<Name>> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(name.split(' ')[0], urlOf(name, input));
    request.setRequestHeader('authorization', `Bearer ${currentToken()}`);
    request.setRequestHeader('content-type', 'application/octet-stream');
    request.responseType = 'json';
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () => reject(new ApiError(0, UNREACHABLE));
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : reject(new ApiError(request.status, request.response ?? {}));
    request.send(file);
  });
}

/** Asks until `isDone`. */
export async function poll<Value>(
  ask: () => Promise<Value>,
  isDone: (value: Value) => boolean,
): Promise<Value> {
  for (let waitMs = 200; ; waitMs = Math.min(2000, waitMs * 1.5)) {
    const value = await ask();
    if (isDone(value)) return value;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
}

/** The JSON merge patch that turns one value into another. */
export function patchBetween(old: unknown, wanted: unknown): unknown {
  const isObject = (value: unknown): value is Record<string, unknown> =>
    typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isObject(old) || !isObject(wanted)) return wanted ?? null;
  const [before, after] = [new Map(Object.entries(old)), new Map(Object.entries(wanted))];
  const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
    (key) => JSON.stringify(before.get(key)) !== JSON.stringify(after.get(key)),
  );
  return Object.fromEntries(changed.map((key) => [key, patchBetween(before.get(key), after.get(key))]));
}
