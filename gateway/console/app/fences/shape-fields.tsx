/** A fence's shape without a mouse: typed, pasted or read from a file. */

import { type ReactNode, useState } from 'react';
import { parseJson } from '../api/json.ts';
import { Amount, Field, Json, Select } from '../ui/form.tsx';
import type { Shape } from './shapes.ts';

const MAX_FILE_BYTES = 32 * 2 ** 20;

type Circle = NonNullable<Shape['circle']>;

export function ShapeFields({ shape, onChange }: { shape: Shape; onChange(shape: Shape): void }): ReactNode {
  const [form, setForm] = useState(shape.circle ? 'circle' : shape.cells ? 'cells' : 'geometry');
  const [file, setFile] = useState<{ name?: string; error?: string }>({});
  const { crs, circle } = shape;
  async function read(chosen: File | undefined): Promise<void> {
    if (!chosen) return;
    try {
      if (chosen.size > MAX_FILE_BYTES) throw new Error('it is over 32 MiB');
      onChange({ crs, geometry: parseJson(await chosen.text()) });
      setFile({ name: chosen.name + chosen.lastModified });
    } catch (error) {
      setFile({ error: `That is not GeoJSON that Weir can read: ${(error as Error).message}` });
    }
  }
  const circleField = (label: string, key: keyof Circle): ReactNode => (
    <Amount
      label={label}
      path={`circle.${key}`}
      value={circle?.[key]}
      onChange={(value) => onChange({ crs, circle: { ...circle, [key]: value } as Circle })}
    />
  );
  return (
    <div className="stack">
      <div className="fields">
        <Select
          label="Shape"
          value={form}
          onChange={setForm}
          options={[
            ['geometry', 'GeoJSON'],
            ['circle', 'Circle'],
            ['cells', 'List of cells'],
          ]}
        />
        <Select
          label="Coordinates"
          value={crs ?? 'wgs84'}
          onChange={(value) => onChange({ ...shape, crs: value as Shape['crs'] })}
          options={[
            ['wgs84', 'WGS 84'],
            ['gcj02', 'GCJ-02'],
            ['bd09', 'BD-09'],
          ]}
        />
      </div>
      {form === 'circle' && (
        <div className="fields">
          {circleField('Longitude', 'lon')}
          {circleField('Latitude', 'lat')}
          {circleField('Radius (metres)', 'radiusMeters')}
        </div>
      )}
      {form === 'cells' && (
        <Field label="Cell ids" path="cells" hint="One on each line">
          {(wiring) => (
            <textarea
              {...wiring}
              rows={5}
              defaultValue={shape.cells?.join('\n')}
              onChange={({ target }) =>
                onChange({ cells: target.value.split('\n').filter((line) => line.trim()) })
              }
            />
          )}
        </Field>
      )}
      {form === 'geometry' && (
        <>
          <Field label="GeoJSON file" error={file.error}>
            {(wiring) => (
              <input
                {...wiring}
                type="file"
                accept=".json,.geojson"
                onChange={({ target }) => read(target.files?.[0])}
              />
            )}
          </Field>
          <Json
            key={file.name}
            label="GeoJSON"
            path="geometry"
            rows={5}
            value={shape.geometry}
            onChange={(geometry) => onChange({ crs, geometry })}
          />
        </>
      )}
    </div>
  );
}
