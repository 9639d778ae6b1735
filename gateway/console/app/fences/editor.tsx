import type { Map as MapLibre } from 'maplibre-gl';
import { type ReactNode, useMemo, useState } from 'react';
import { Link, useLocation, useParams } from 'wouter';
import type { Answer } from '../api/client.ts';
import { create, type Save } from '../api/edits.ts';
import { useAction, useApi, useSettled } from '../api/hooks.ts';
import { Editing } from '../ui/editing.tsx';
import { ActionButton, Amount, Form, IdField, Text } from '../ui/form.tsx';
import { count, sentence, smallCount, Time } from '../ui/format.tsx';
import { Card, Loaded, Note, Page, Values } from '../ui/page.tsx';
import { TOOLS, type Tool, useDrawing } from './drawing.ts';
import { CellMap } from './map.tsx';
import { ShapeFields } from './shape-fields.tsx';
import { boundsOf, type FenceBody, outlineOf, type Shape } from './shapes.ts';

const MAX_CELLS_NAMED = 200;
const NONE: never[] = [];

type Stored = Answer<'GET /v1/fences/{id}'>;

function Occupancy({ id }: { id: string }): ReactNode {
  const occupancy = useApi('GET /v1/fences/{id}/occupancy', { params: { id } }, { refetchInterval: 30_000 });
  return (
    <Loaded query={occupancy}>
      {({ subjects, sources }) => (
        <div>
          <Values as="stats" of={{ 'People inside the saved fence': smallCount(subjects) }} />
          {sources.map((source) => (
            <p className="hint" key={source.id}>
              By {source.id},{' '}
              {source.at ? (
                <>
                  as of <Time of={source.at} />
                </>
              ) : (
                'which has had no event'
              )}
            </p>
          ))}
        </div>
      )}
    </Loaded>
  );
}

function Editor({ stored, send }: { stored?: Stored; send: Save }): ReactNode {
  const [, navigate] = useLocation();
  const {
    geometry,
    circle,
    cells,
    crs,
    description,
    bufferMeters = 0,
    graceSeconds = 120,
    silenceSeconds = 7200,
  } = stored ?? {};
  const [id, setId] = useState(stored?.id ?? '');
  const [shape, setShape] = useState<Shape>({ geometry, circle, cells, crs });
  const [settings, setSettings] = useState<FenceBody>({
    description,
    bufferMeters,
    graceSeconds,
    silenceSeconds,
  });
  const [map, setMap] = useState<MapLibre>();
  const [drawnCount, setDrawnCount] = useState(0);
  const [isUneditable, setUneditable] = useState(false);
  function takeDrawn(drawn: Shape): void {
    setShape(drawn);
    setDrawnCount((old) => old + 1);
  }
  const drawing = useDrawing(map, takeDrawn);

  const tried = useSettled({ ...shape, bufferMeters: settings.bufferMeters });
  const hasShape = Boolean(tried.geometry ?? tried.circle ?? tried.cells);
  const preview = useApi('POST /v1/fence-tests', { body: tried }, { enabled: hasShape });
  const outline = useMemo(() => (preview.isSuccess ? outlineOf(tried) : []), [preview.isSuccess, tried]);
  // The map follows a shape that was typed or imported, and stays put for one that was drawn on it.
  const [focus, setFocus] = useState<{ bounds?: ReturnType<typeof boundsOf>; follows: boolean }>({
    follows: true,
  });
  const bounds = boundsOf([
    ...outline.flatMap(({ coordinates }) => coordinates[0]),
    ...(preview.data?.items ?? []).map(({ lon, lat }) => [lon, lat]),
  ]);
  if (focus.follows && bounds && String(bounds) !== String(focus.bounds)) setFocus({ bounds, follows: true });

  const save = useAction(async () => {
    if (!hasShape) throw new Error('draw, type or import a shape first');
    await send('PUT /v1/fences/{id}', { params: { id }, body: { ...settings, ...shape } });
    navigate(`/fences/${id}`);
  });
  function pick(tool: Tool | undefined): void {
    setFocus({ ...focus, follows: false });
    setUneditable(!drawing.pick(tool, outline, shape.circle?.radiusMeters));
  }
  const amount = (
    label: string,
    key: 'bufferMeters' | 'graceSeconds' | 'silenceSeconds',
    hint: string,
  ): ReactNode => (
    <Amount
      label={label}
      path={key}
      hint={hint}
      min={0}
      value={settings[key]}
      onChange={(value) => setSettings({ ...settings, [key]: value })}
    />
  );
  const actions = stored && (
    <>
      <ActionButton
        label="Delete"
        question={`Delete the fence ${id}?`}
        work={() => send('DELETE /v1/fences/{id}', { params: { id } }).then(() => navigate('/fences'))}
      />
      <Link className="button primary" href={`/subscriptions/~new?fence=${id}`}>
        Subscribe
      </Link>
    </>
  );
  return (
    <Page
      title={stored?.id ?? 'New fence'}
      about={stored ? 'Fence' : 'Draw it on the map, type it in, or import it'}
      actions={actions}
    >
      <div className="columns beside">
        <div className="stack">
          <div className="row">
            {(Object.keys(TOOLS) as Tool[]).map((tool) => (
              <button
                key={tool}
                type="button"
                disabled={!map || (tool === 'select' && outline.length === 0)}
                aria-pressed={drawing.tool === tool}
                onClick={() => pick(drawing.tool === tool ? undefined : tool)}
              >
                {TOOLS[tool][0]}
              </button>
            ))}
            <button
              type="button"
              disabled={!hasShape}
              onClick={() => {
                pick(undefined);
                takeDrawn({});
              }}
            >
              Clear
            </button>
            <span className="hint" role="status">
              {isUneditable
                ? 'A shape with holes or crossings is edited as GeoJSON.'
                : drawing.tool && TOOLS[drawing.tool][1]}
            </span>
          </div>
          <CellMap
            outlines={drawing.tool ? NONE : outline}
            taken={preview.data?.items}
            focus={focus.bounds}
            onMap={setMap}
          />
        </div>
        <div className="stack">
          <Card>
            <Values as="stats" of={{ 'Cells taken in': count(preview.data?.count) }} />
            {preview.error && <Note tone="warn">{sentence(preview.error.message)}</Note>}
            {preview.data?.warnings.map((warning) => (
              <Note key={warning} tone="warn">
                {sentence(warning)}
              </Note>
            ))}
            {Boolean(preview.data?.items.length) && (
              <details>
                <summary>Which cells</summary>
                <p className="hint">
                  {preview.data?.items
                    .slice(0, MAX_CELLS_NAMED)
                    .map((cell) => cell.id)
                    .join(', ')}
                  {(preview.data?.count ?? 0) > MAX_CELLS_NAMED && ' …'}
                </p>
              </details>
            )}
            {stored && <Occupancy id={stored.id} />}
          </Card>
          <Card>
            <Form action={save} submit="Save fence" done="Saved.">
              {!stored && <IdField label="Name" value={id} onChange={setId} />}
              <Text
                label="Description"
                path="description"
                value={settings.description ?? ''}
                onChange={(text) => setSettings({ ...settings, description: text || undefined })}
              />
              <div className="fields">
                {amount('Buffer (metres)', 'bufferMeters', 'Also take cells this near')}
                {amount('Grace (seconds)', 'graceSeconds', 'Away this long ends a visit')}
                {amount('Silence (seconds)', 'silenceSeconds', 'So does being unheard this long')}
              </div>
              <details>
                <summary>Type or import the shape</summary>
                <ShapeFields
                  key={drawnCount}
                  shape={shape}
                  onChange={(typed) => {
                    drawing.pick(undefined, NONE);
                    setShape(typed);
                    setFocus({ ...focus, follows: true });
                  }}
                />
              </details>
            </Form>
          </Card>
        </div>
      </div>
    </Page>
  );
}

export function Fence(): ReactNode {
  const { id } = useParams<{ id?: string }>();
  return id === undefined ? (
    <Editor send={create} />
  ) : (
    <Editing of="GET /v1/fences/{id}" id={id} part={({ cellCount, warnings, ...body }) => body}>
      {(stored, save) => <Editor stored={stored} send={save} />}
    </Editing>
  );
}
