import {
  keepPreviousData,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
} from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { useSearchParams } from 'wouter';
import {
  type Answer,
  call,
  callTagged,
  type Input,
  type Item,
  type Operation,
  patchBetween,
  type Tagged,
} from './client.ts';

export const LIVE = { refetchInterval: 3000 };

// The gateway may be on this machine, so the browser's idea of being offline says nothing.
export const queries = new QueryClient({
  defaultOptions: {
    // No answer outlives its page: by the next visit, its item may be another of the same name.
    queries: { gcTime: 0, retry: false, refetchOnWindowFocus: false, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

interface Options {
  refetchInterval?: number;
  enabled?: boolean;
  /** Shows the last answer while the next one loads. */
  keepsLast?: boolean;
}

export function useApi<Name extends Operation>(
  name: Name,
  input: Input<Name> = {},
  { keepsLast, ...options }: Options = {},
): UseQueryResult<Answer<Name>> {
  return useQuery({
    queryKey: [name, input],
    queryFn: ({ signal }) => call(name, input, { signal }),
    ...options,
    ...(keepsLast && { placeholderData: keepPreviousData }),
  });
}

/** An item with its ETag, for a page whose buttons change it. */
export function useItem<Name extends Operation>(
  name: Name,
  id: string,
  options: Omit<Options, 'keepsLast'> = {},
): UseQueryResult<Tagged<Answer<Name>>> {
  return useQuery({
    queryKey: ['item', name, id],
    queryFn: ({ signal }) => callTagged(name, { params: { id } } as Input<Name>, { signal }),
    ...options,
  });
}

/** Every page of a list. */
export function useAll<Name extends Operation>(
  name: Name,
  input: Input<Name> = {},
  options: Omit<Options, 'keepsLast'> = {},
): UseQueryResult<Item<Name>[]> {
  const queryFn = async ({ signal }: { signal: AbortSignal }): Promise<Item<Name>[]> => {
    const items: Item<Name>[] = [];
    for (let cursor: string | null = ''; cursor !== null; ) {
      const page = (await call(
        name,
        { ...input, query: { ...input.query, cursor, limit: 1000 } },
        { signal },
      )) as { items: Item<Name>[]; next: string | null };
      items.push(...page.items);
      cursor = page.next;
    }
    return items;
  };
  return useQuery({ queryKey: ['all', name, input], queryFn, ...options });
}

export type Action<Result = unknown, Given = void> = UseMutationResult<Result, Error, Given>;

/** A change, after which all that is shown is read again. */
export function useAction<Result, Given = void>(
  work: (given: Given) => Promise<Result>,
): Action<Result, Given> {
  return useMutation({
    mutationFn: work,
    onSuccess() {
      void queries.invalidateQueries();
      // The next button must have the ETag that this change has made.
      return queries.refetchQueries({ queryKey: ['item'] }, { cancelRefetch: false });
    },
  });
}

export function useSettled<Value>(value: Value, waitMs = 250): Value {
  const text = JSON.stringify(value);
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text && JSON.parse(text)), waitMs);
    return () => clearTimeout(timer);
  }, [text, waitMs]);
  return settled;
}

/** State that lives in the URL. Setting several at once takes one call of `set`, with `others`. */
export function useParam(
  name: string,
  usual = '',
): [value: string, set: (value: string, others?: Record<string, string>) => void] {
  const [params, setParams] = useSearchParams();
  const set = (value: string, others: Record<string, string> = {}): void => {
    const entries = Object.entries({
      ...Object.fromEntries(params),
      ...others,
      [name]: value === usual ? '' : value,
    });
    setParams(
      entries.filter(([, text]) => text !== ''),
      { replace: true },
    );
  };
  return [params.get(name) ?? usual, set];
}

export const useMe = (): Answer<'GET /v1/me'> | undefined => useApi('GET /v1/me').data;

/** Sends only what the user has changed since the form opened or was last saved, whatever else has changed meanwhile. */
export function usePatcher<Value>(
  opened: Value,
  send: (patch: unknown) => Promise<unknown>,
): (draft: Value) => Promise<void> {
  const saved = useRef(opened);
  return async (draft) => {
    await send(patchBetween(saved.current, draft));
    saved.current = draft;
  };
}
