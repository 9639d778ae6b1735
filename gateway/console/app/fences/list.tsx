import { type ReactNode, useMemo } from 'react';
import { Link } from 'wouter';
import { useAll } from '../api/hooks.ts';
import { count, duration, sentence } from '../ui/format.tsx';
import { Card, Loaded, Page } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';
import { CellMap } from './map.tsx';
import { boundsOf, outlineOf } from './shapes.ts';

export function Fences(): ReactNode {
  const fences = useAll('GET /v1/fences');
  const outlines = useMemo(() => (fences.data ?? []).flatMap(outlineOf), [fences.data]);
  return (
    <Page
      title="Fences"
      about="The areas that your subscriptions watch"
      actions={
        <Link className="button primary" href="/fences/~new">
          New fence
        </Link>
      }
    >
      <Card>
        <Loaded query={fences}>
          {(rows) => (
            <Table
              rows={rows}
              pageRows={10}
              empty={
                <>
                  You have no fence yet. <Link href="/fences/~new">Draw the first.</Link>
                </>
              }
              searchIn={({ id, description = '' }) => `${id} ${description}`}
              columns={{
                fence: ({ id }) => <Link href={`/fences/${id}`}>{id}</Link>,
                description: ({ description, warnings }) => (
                  <>
                    {description}
                    {warnings.map((warning) => (
                      <p key={warning} className="error">
                        {sentence(warning)}
                      </p>
                    ))}
                  </>
                ),
                '#cells': ({ cellCount }) => count(cellCount),
                '#grace': ({ graceSeconds }) => duration(graceSeconds),
              }}
            />
          )}
        </Loaded>
      </Card>
      <CellMap outlines={outlines} focus={boundsOf(outlines.flatMap(({ coordinates }) => coordinates[0]))} />
    </Page>
  );
}
