import { type ReactNode, useState } from 'react';
import { useApi, useSettled } from '../api/hooks.ts';
import { Json, useComplaint } from '../ui/form.tsx';
import {
  type Condition,
  type Pattern,
  pathOf,
  TESTS,
  type Testable,
  testsFor,
  toConditions,
  toPattern,
} from './conditions.ts';

const blank = (field: Testable): Condition => ({ field, test: testsFor(field)[0], text: '', below: '' });

interface RowProps {
  row: Condition;
  fields: Testable[];
  onChange(row: Condition | undefined): void;
}

function Row({ row, fields, onChange }: RowProps): ReactNode {
  const { field, test, text, below } = row;
  const complaint = useComplaint(`filter.${pathOf(field)}`);
  const input = (label: string, key: 'text' | 'below', placeholder: string, type = 'text'): ReactNode => (
    <input
      aria-label={label}
      aria-invalid={Boolean(complaint)}
      type={type}
      step="any"
      required={!text && !below}
      placeholder={placeholder}
      value={row[key]}
      onChange={({ target }) => onChange({ ...row, [key]: target.value })}
    />
  );
  return (
    <div className="condition">
      <select
        aria-label="Field"
        value={pathOf(field)}
        onChange={({ target }) => onChange(blank(fields[target.selectedIndex]))}
      >
        {fields.map((each) => (
          <option key={pathOf(each)} value={pathOf(each)}>
            {pathOf(each)}
          </option>
        ))}
      </select>
      <select
        aria-label="Test"
        value={test}
        onChange={({ target }) => onChange({ ...blank(field), test: target.value as Condition['test'] })}
      >
        {testsFor(field).map((each) => (
          <option key={each} value={each}>
            {TESTS[each]}
          </option>
        ))}
      </select>
      <div className="range">
        {test === 'range' && (
          <>
            {input('At least', 'text', 'from', 'number')}
            {input('Below', 'below', 'below', 'number')}
          </>
        )}
        {test !== 'range' &&
          test !== 'exists' &&
          input(
            'Values',
            'text',
            field.type === 'boolean' ? 'true or false' : test === 'prefix' ? 'prefix' : 'a, b, c',
          )}
      </div>
      <button
        type="button"
        aria-label={`Remove the test of ${pathOf(field)}`}
        onClick={() => onChange(undefined)}
      >
        Remove
      </button>
      {complaint && <p className="error">{complaint}</p>}
    </div>
  );
}

interface Props {
  fields: Testable[];
  value: Pattern | undefined;
  onChange(value: Pattern | undefined): void;
}

function AsJson({ value, onChange }: Omit<Props, 'fields'>): ReactNode {
  const filter = useSettled(value);
  const { data } = useApi(
    'POST /v1/filter-tests',
    { body: { filter, document: {} } },
    { enabled: filter !== undefined },
  );
  return (
    <Json
      label="Filter as JSON"
      path="filter"
      hint="An EventBridge event pattern"
      error={data?.reason}
      value={value}
      onChange={onChange}
    />
  );
}

export function FilterBuilder({ fields, value, onChange }: Props): ReactNode {
  const [rows, setRows] = useState(() => toConditions(value, fields));
  const asRows = rows ?? toConditions(value, fields);
  const unused = fields.filter((field) => !rows?.some((row) => pathOf(row.field) === pathOf(field)));
  function change(next: Condition[]): void {
    setRows(next);
    onChange(toPattern(next));
  }
  return (
    <>
      {rows?.map((row, index) => (
        <Row
          key={String(index)}
          row={row}
          fields={fields.filter((field) => unused.includes(field) || pathOf(field) === pathOf(row.field))}
          onChange={(edited) => change(rows.toSpliced(index, 1, ...(edited ? [edited] : [])))}
        />
      ))}
      {rows?.length === 0 && <p className="muted">With no condition, everyone passes.</p>}
      {!rows && <AsJson value={value} onChange={onChange} />}
      <div className="row">
        {rows && (
          <button
            type="button"
            disabled={unused.length === 0}
            onClick={() => change([...rows, blank(unused[0])])}
          >
            Add a condition
          </button>
        )}
        <button type="button" disabled={!asRows} onClick={() => setRows(rows ? undefined : asRows)}>
          {rows ? 'Edit as JSON' : 'Edit in the form'}
        </button>
        {!asRows && <span className="hint">The form cannot show this filter.</span>}
      </div>
    </>
  );
}
