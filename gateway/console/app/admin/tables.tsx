import { type ReactNode, useEffect, useState } from 'react';
import { call, type Item, upload } from '../api/client.ts';
import { outdated, type Save } from '../api/edits.ts';
import { queries, useAction, useAll, useApi } from '../api/hooks.ts';
import { Editing } from '../ui/editing.tsx';
import { ActionButton, Field, Form, IdField, Select, Text, Writable } from '../ui/form.tsx';
import { count, duration, sentence, Time } from '../ui/format.tsx';
import { Badge, Card, Loaded, Note, Page, Values } from '../ui/page.tsx';
import { Table } from '../ui/table.tsx';

/** The gateway says so of a change that would lose much, and that it makes only when told to. */
const mayBeForced = (refusal: string | undefined): boolean => refusal?.includes('force=true') ?? false;

const lossIn = (refusal = ''): string => sentence(refusal.replace(/: if that is meant.*/, '.'));

const forceQuery = (isForced: boolean): { force?: 'true' } => (isForced ? { force: 'true' } : {});

function Upload({
  what,
  send,
  children,
}: {
  what: string;
  send(file: File, onProgress: (share: number) => void, isForced: boolean): Promise<{ job: string }>;
  children: ReactNode;
}): ReactNode {
  const [file, setFile] = useState<File>();
  const [progress, setProgress] = useState(0);
  const start = async (isForced: boolean): Promise<string | undefined> =>
    file && (await send(file, setProgress, isForced)).job;
  const action = useAction(() => start(false));
  // Any edit of the form forgets the job, so only the very upload that was refused can be forced.
  const id = action.data ?? '';
  const job = useApi('GET /v1/jobs/{id}', { params: { id } }, { enabled: id !== '', refetchInterval: 1000 });
  const refusal = job.data?.error;
  const goOn = mayBeForced(refusal) && (
    <ActionButton
      label="Load anyway"
      question={`${lossIn(refusal)} Load it all the same?`}
      work={() => start(true).then(action.reset)}
    />
  );
  return (
    <Writable>
      <Form
        action={action}
        submit={`Upload ${what}`}
        done={refusal ? undefined : 'Uploaded. Its job is in the list below.'}
        buttons={goOn}
      >
        <div className="fields">{children}</div>
        <Field label={`Table of ${what}`} hint="CSV, TSV, JSON Lines, xlsx or Parquet">
          {(wiring) => (
            <input {...wiring} type="file" required onChange={({ target }) => setFile(target.files?.[0])} />
          )}
        </Field>
        {action.isPending && <progress aria-label="Uploaded" value={progress} />}
        {refusal && <Note tone="bad">The table was refused. Its job, in the list below, says why.</Note>}
      </Form>
    </Writable>
  );
}

/** A rollback takes no If-Match. Naming the version to restore does the same for the set that the row shows. */
async function onlyToPrevious({ id, job }: Item<'GET /v1/tag-sets'>): Promise<Save> {
  const { items } = await call('GET /v1/tag-sets/{id}/versions', { params: { id } });
  if (items.find(({ status }) => status === 'current')?.job !== job) throw outdated();
  const to = items.find(({ status }) => status === 'previous')?.version ?? 0;
  return (name, input) => call(name, { ...input, query: { to } });
}

function TagSets(): ReactNode {
  const [id, setId] = useState('');
  const [key, setKey] = useState('');
  const [encoding, setEncoding] = useState('');
  const [decimalMark, setDecimalMark] = useState('');
  return (
    <Card title="Tag sets">
      <Loaded query={useAll('GET /v1/tag-sets')}>
        {(rows) => (
          <Table
            rows={rows}
            empty="There is no tag set yet."
            columns={{
              set: (set) => set.id,
              tags: ({ tags }) =>
                tags
                  .slice(0, 8)
                  .map(({ name }) => name)
                  .join(', ') + (tags.length > 8 ? ` and ${tags.length - 8} more` : ''),
              '#subjects': ({ subjects }) => count(subjects),
              '#version': ({ version }) => version,
              loaded: ({ loadedAt }) => <Time of={loadedAt} />,
              '#': (set) => (
                <ActionButton
                  key={set.id}
                  label="Roll back"
                  question={`Put the previous version of ${set.id} back in force?`}
                  aim={() => onlyToPrevious(set)}
                  work={(send) => send('POST /v1/tag-sets/{id}/rollback', { params: { id: set.id } })}
                />
              ),
            }}
          />
        )}
      </Loaded>
      <Upload
        what="tags"
        send={(file, onProgress, isForced) => {
          const query = { key, encoding, decimalMark: decimalMark as 'point', ...forceQuery(isForced) };
          return upload('PUT /v1/tag-sets/{id}', { params: { id }, query }, file, onProgress);
        }}
      >
        <IdField label="Tag set" hint="One that exists is replaced" value={id} onChange={setId} />
        <Text label="Column of subjects" path="key" required value={key} onChange={setKey} />
        <Text label="Encoding" path="encoding" placeholder="utf-8" value={encoding} onChange={setEncoding} />
        <Select
          label="Decimal mark"
          value={decimalMark}
          onChange={setDecimalMark}
          options={[
            ['', 'As the table shows'],
            ['point', 'Point: 1,234.5'],
            ['comma', 'Comma: 1.234,5'],
          ]}
        />
      </Upload>
    </Card>
  );
}

function RollBackCells(): ReactNode {
  const [refusal, setRefusal] = useState<string>();
  async function rollBack(isForced: boolean): Promise<void> {
    try {
      await call('POST /v1/cells/rollback', { query: forceQuery(isForced) });
      setRefusal(undefined);
    } catch (error) {
      setRefusal((error as Error).message);
      throw error;
    }
  }
  return (
    <>
      <ActionButton
        label="Roll back"
        question="Put the previous table of cells back in force?"
        work={() => rollBack(false)}
      />
      {mayBeForced(refusal) && (
        <ActionButton
          label="Roll back anyway"
          question={`${lossIn(refusal)} Roll back all the same?`}
          work={() => rollBack(true)}
        />
      )}
    </>
  );
}

function Cells(): ReactNode {
  const [crs, setCrs] = useState('wgs84');
  return (
    <Card title="Cells" actions={<RollBackCells />}>
      <Loaded query={useApi('GET /v1/map/cells')}>
        {(cells) => <Values as="stats" of={{ 'In force': count(cells.count) }} />}
      </Loaded>
      <Upload
        what="cells"
        send={(file, onProgress, isForced) =>
          upload(
            'PUT /v1/cells',
            { query: { crs: crs as 'wgs84', ...forceQuery(isForced) } },
            file,
            onProgress,
          )
        }
      >
        <Select
          label="Coordinates"
          hint="The columns are lon, lat, and cell or a source's cell fields"
          value={crs}
          onChange={setCrs}
          options={[
            ['wgs84', 'WGS 84'],
            ['gcj02', 'GCJ-02'],
            ['bd09', 'BD-09'],
          ]}
        />
      </Upload>
    </Card>
  );
}

function Tiles({ stored, send }: { stored: { url: string; attribution: string }; send: Save }): ReactNode {
  const [tiles, setTiles] = useState(stored);
  const save = useAction(() => send('PUT /v1/map', { body: { tiles: tiles.url ? tiles : null } }));
  return (
    <Writable>
      <Form action={save} submit="Save tiles" done="Saved. Consoles use them once they are loaded again.">
        <Text
          label="Tile URL"
          path="tiles.url"
          hint="Raster tiles, by {z}/{x}/{y}. Empty for a plain ground"
          value={tiles.url}
          onChange={(url) => setTiles({ ...tiles, url })}
        />
        <Text
          label="Attribution"
          path="tiles.attribution"
          value={tiles.attribution}
          onChange={(attribution) => setTiles({ ...tiles, attribution })}
        />
      </Form>
    </Writable>
  );
}

function Jobs(): ReactNode {
  const jobs = useApi('GET /v1/jobs', { query: { limit: 10 } }, { refetchInterval: 1000 });
  const succeeded = jobs.data?.items
    .filter(({ status }) => status === 'succeeded')
    .map(({ id }) => id)
    .join();
  useEffect(() => void (succeeded && queries.invalidateQueries()), [succeeded]);
  return (
    <Card title="Latest jobs">
      <Loaded query={jobs}>
        {({ items }) => (
          <Table
            rows={items}
            empty="Nothing has been uploaded yet."
            columns={{
              started: ({ createdAt }) => <Time of={createdAt} />,
              target: ({ target }) => target,
              status: ({ status }) => <Badge of={status} />,
              outcome: ({ status, progress, secondsLeft, error, result }) =>
                status === 'running' ? (
                  <>
                    <progress aria-label="Loaded" value={progress} />{' '}
                    {secondsLeft !== undefined && `${duration(secondsLeft)} left`}
                  </>
                ) : error ? (
                  <span className="error">{sentence(error)}</span>
                ) : (
                  result && [`${count(result.subjects ?? result.cells)} rows`, ...result.warnings].join('; ')
                ),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Tables(): ReactNode {
  return (
    <Page title="Cells and tags" about="A table takes effect whole, or not at all">
      <TagSets />
      <div className="columns">
        <Cells />
        <Card title="Map">
          <Editing of="GET /v1/map">
            {({ tiles }, save) => <Tiles stored={tiles ?? { url: '', attribution: '' }} send={save} />}
          </Editing>
        </Card>
      </div>
      <Jobs />
    </Page>
  );
}
