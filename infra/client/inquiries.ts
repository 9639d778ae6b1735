import { InputError } from '../../shared/input-error.ts';
import { adminAccess, subscriberAccess } from './access.ts';
import type { AccessOptions } from './access-options.ts';
import { type ApiClient, ApiError } from './api-client.ts';

export interface ListOptions extends AccessOptions {
  all?: boolean;
  subscriber?: string;
  kind?: string;
  json?: boolean;
}

interface Listed {
  id: string;
  kind: string;
  status: string;
  cancelled?: true;
  createdAt: string;
  subscriber?: string;
  askedBy: string;
}

const accessOf = (options: AccessOptions): ApiClient =>
  options.clientId || options.clientSecret ? subscriberAccess(options).api : adminAccess(options);

function lineOf({ id, createdAt, status, cancelled, kind, subscriber, askedBy }: Listed): string {
  const shown = cancelled ? 'cancelled' : status;
  return [id, createdAt, shown.padEnd(9), kind.padEnd(14), subscriber ?? askedBy].join('  ');
}

export async function listInquiries(options: ListOptions): Promise<void> {
  const { all, subscriber, kind, json } = options;
  const api = accessOf(options);
  const narrowing = {
    ...(!all && { open: 'true' }),
    ...(subscriber && { subscriber }),
    ...(kind && { kind }),
  };
  let count = 0;
  for (let cursor: string | null = ''; cursor !== null; ) {
    const query: URLSearchParams = new URLSearchParams({ ...narrowing, ...(cursor && { cursor }) });
    const { items, next } = await api.call<{ items: Listed[]; next: string | null }>(
      'GET',
      `/v1/inquiries?${query}`,
    );
    for (const item of items) console.log(json ? JSON.stringify(item) : lineOf(item));
    count += items.length;
    cursor = next;
  }
  if (count === 0) console.error(all ? 'There is no such question.' : 'No such question waits or runs.');
}

/** One that has just ended does not keep the rest from being cancelled. */
export async function cancelInquiries(ids: readonly string[], options: AccessOptions): Promise<void> {
  const api = accessOf(options);
  const refusals: string[] = [];
  for (const id of ids) {
    try {
      await api.call('DELETE', `/v1/inquiries/${encodeURIComponent(id)}`);
      console.log(`Cancelled ${id}.`);
    } catch (error) {
      if (!(error instanceof ApiError) || ![404, 409, 422].includes(error.status)) throw error;
      refusals.push(`Cannot cancel ${id}: ${error.message}`);
    }
  }
  if (refusals.length > 0) throw new InputError(refusals.join('\n'));
}
