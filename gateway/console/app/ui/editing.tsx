import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useId } from 'react';
import { type Answer, callTagged, type Input, type Operation, type Tagged } from '../api/client.ts';
import { type Save, savingOver } from '../api/edits.ts';
import { Loaded } from './page.tsx';

interface Props<Name extends Operation> {
  /** The operation that reads the item. */
  of: Name;
  id?: string;
  query?: Record<string, string>;
  /** What the form shows of it, without status and counts. */
  part?(stored: Answer<Name>): unknown;
  children(stored: Answer<Name>, save: Save): ReactNode;
}

/** Opens a form on a copy that is read for it alone, and gives it a `save` that writes only over that copy. */
export function Editing<Name extends Operation>({
  of,
  id,
  query,
  part = (stored) => stored,
  children,
}: Props<Name>): ReactNode {
  const read = (): Promise<Tagged<Answer<Name>>> => callTagged(of, { params: { id }, query } as Input<Name>);
  const opening = useQuery({
    queryKey: ['editing', useId(), of, id],
    queryFn: async () => {
      const opened = await read();
      return { stored: opened.answer, save: savingOver(opened, read, part) };
    },
    // Read again, it would bring a newer ETag to a form that still shows the older copy.
    staleTime: 'static',
  });
  return (
    <Loaded key={id} query={opening}>
      {({ stored, save }) => children(stored, save)}
    </Loaded>
  );
}
