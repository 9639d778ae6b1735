/** Forms whose fields show the gateway's complaints about their own paths. */

import { type ComponentProps, createContext, type ReactNode, use, useId, useRef, useState } from 'react';
import { ApiError, call } from '../api/client.ts';
import type { Save } from '../api/edits.ts';
import { Objection } from '../api/edits.ts';
import { type Action, useAction, useMe } from '../api/hooks.ts';
import { parseJson } from '../api/json.ts';
import { sentence } from './format.tsx';
import { Note } from './page.tsx';

export const Complaint = createContext<Error | null>(null);

export function useComplaint(path: string | undefined): string | undefined {
  const error = use(Complaint);
  if (path === undefined || !(error instanceof ApiError)) return undefined;
  const found = error.fields.find((field) =>
    [`${field.path}.`, field.path].some((text) => text.startsWith(`${path}.`) || text.startsWith(`${path}[`)),
  );
  return found && sentence(found.path === path ? found.message : `${found.message} (at ${found.path})`);
}

interface FormProps {
  action: Action;
  submit: string;
  /** Shown after it has succeeded. */
  done?: string;
  buttons?: ReactNode;
  children: ReactNode;
}

function Refusal({ error, retry }: { error: Error; retry(): void }): ReactNode {
  return (
    <Note tone="bad">
      <div className="row spread">
        {sentence(error.message)}
        {error instanceof Objection && (
          <button
            type="button"
            className="danger"
            onClick={() => {
              error.agree();
              retry();
            }}
          >
            {error.label}
          </button>
        )}
      </div>
    </Note>
  );
}

export function Form({ action, submit, done, buttons, children }: FormProps): ReactNode {
  return (
    <form
      onChange={() => action.isPending || action.reset()}
      onSubmit={(event) => {
        event.preventDefault();
        if (!action.isPending) action.mutate();
      }}
    >
      <fieldset className="stack">
        <Complaint value={action.error ?? use(Complaint)}>{children}</Complaint>
        {action.error && <Refusal error={action.error} retry={action.mutate} />}
        {done && action.isSuccess && <Note tone="good">{done}</Note>}
        <div className="row">
          <button type="submit" className="primary" aria-busy={action.isPending}>
            {action.isPending ? `${submit}…` : submit}
          </button>
          {buttons}
        </div>
      </fieldset>
    </form>
  );
}

/** A reader sees what is inside, and cannot use it. */
export const Writable = ({ children }: { children: ReactNode }): ReactNode => (
  <fieldset disabled={useMe()?.role === 'reader'}>{children}</fieldset>
);

interface Labelled {
  label: string;
  hint?: ReactNode;
  /** In the request's body. */
  path?: string;
  error?: string;
}

type Wiring = { id: string; 'aria-invalid': boolean; 'aria-describedby': string };

export function Field({
  label,
  hint,
  path,
  error,
  children,
}: Labelled & { children(wiring: Wiring): ReactNode }): ReactNode {
  const [id, complaint] = [useId(), useComplaint(path)];
  const problem = error ?? complaint;
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, 'aria-invalid': Boolean(problem), 'aria-describedby': `${id}-note` })}
      {(problem ?? hint) && (
        <p id={`${id}-note`} className={problem ? 'error' : 'hint'}>
          {problem ?? hint}
        </p>
      )}
    </div>
  );
}

type Controlled<Value> = Labelled & { value: Value; onChange(value: Value): void };
type InputProps = Omit<ComponentProps<'input'>, 'value' | 'onChange'>;

export function Text({
  label,
  hint,
  path,
  value,
  onChange,
  ...input
}: Controlled<string> & InputProps): ReactNode {
  return (
    <Field {...{ label, hint, path }}>
      {(wiring) => (
        <input {...wiring} {...input} value={value} onChange={({ target }) => onChange(target.value)} />
      )}
    </Field>
  );
}

export function IdField(props: Controlled<string> & InputProps): ReactNode {
  return (
    <Text
      required
      path="id"
      pattern="[a-z0-9][a-z0-9\-]{0,62}"
      hint="Small letters, digits and hyphens"
      {...props}
    />
  );
}

/** While it has the focus it shows what was typed: "2.0" is on the way to "2.05". */
export function Amount({ value, onChange, ...rest }: Controlled<number | undefined> & InputProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  return (
    <Text
      type="number"
      step="any"
      {...rest}
      value={typed ?? String(value === undefined ? '' : Number(value.toPrecision(10)))}
      onBlur={() => setTyped(undefined)}
      onChange={(text) => {
        setTyped(text);
        onChange(text === '' ? undefined : Number(text));
      }}
    />
  );
}

/** `options` maps each value to its label. */
export function Select({
  value,
  onChange,
  options,
  disabled,
  ...field
}: Controlled<string> & { options: [value: string, label: string][]; disabled?: boolean }): ReactNode {
  return (
    <Field {...field}>
      {(wiring) => (
        <select
          {...wiring}
          value={value}
          disabled={disabled}
          onChange={({ target }) => onChange(target.value)}
        >
          {options.map(([each, label]) => (
            <option key={each} value={each}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Check({ label, value, onChange }: Controlled<boolean>): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" checked={value} onChange={({ target }) => onChange(target.checked)} />
      {label}
    </label>
  );
}

export function Choices({
  label,
  path,
  hint,
  options,
  value,
  onChange,
}: Controlled<string[]> & { options: string[] }): ReactNode {
  const complaint = useComplaint(path);
  return (
    <fieldset>
      <legend>{label}</legend>
      <div className="row choices">
        {[...new Set([...options, ...value])].map((option) => (
          <Check
            key={option}
            label={option}
            value={value.includes(option)}
            onChange={(isOn) => onChange(isOn ? [...value, option] : value.filter((each) => each !== option))}
          />
        ))}
      </div>
      {(complaint ?? hint) && <p className={complaint ? 'error' : 'hint'}>{complaint ?? hint}</p>}
    </fieldset>
  );
}

/** Text that is not JSON keeps the form from being sent. Empty is undefined. It reads `value` once. */
export function Json<Value>({
  value,
  onChange,
  rows = 10,
  ...field
}: Controlled<Value | undefined> & { rows?: number }): ReactNode {
  const [text, setText] = useState(() => JSON.stringify(value, null, 2) ?? '');
  const [mistake, setMistake] = useState<string>();
  function edit(area: HTMLTextAreaElement): void {
    setText(area.value);
    try {
      onChange(area.value.trim() === '' ? undefined : parseJson(area.value));
      area.setCustomValidity('');
    } catch (error) {
      area.setCustomValidity((error as Error).message);
    }
    setMistake(area.validationMessage || undefined);
  }
  return (
    <Field {...field} error={mistake ?? field.error}>
      {(wiring) => (
        <textarea
          {...wiring}
          rows={rows}
          spellCheck={false}
          value={text}
          onChange={({ target }) => edit(target)}
        />
      )}
    </Field>
  );
}

/** With a `question`, it asks first. */
export function ActionButton({
  label,
  question,
  isReadOnly,
  aim = () => call,
  work,
}: {
  label: string;
  question?: string;
  isReadOnly?: boolean;
  /** Gives `work` its way to send. It is asked at the press, since the page may change behind the question. */
  aim?(): Save | Promise<Save>;
  work(send: Save): Promise<unknown>;
}): ReactNode {
  const aimed = useRef<Promise<Save>>(Promise.resolve(call));
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction(() => aimed.current.then(work));
  const run = (): void =>
    action.mutate(undefined, {
      onSuccess: () => dialog.current?.close(),
      onError: () => dialog.current?.showModal(),
    });
  function press(): void {
    action.reset();
    aimed.current = Promise.resolve(aim());
    // Its failure is shown when the work is tried.
    aimed.current.catch(() => {});
    if (question) dialog.current?.showModal();
    else run();
  }
  return (
    <>
      <button
        type="button"
        className={label === 'Delete' ? 'danger' : undefined}
        disabled={useMe()?.role === 'reader' && !isReadOnly}
        aria-busy={action.isPending}
        onClick={press}
      >
        {label}
      </button>
      <dialog ref={dialog} aria-label={label}>
        <div className="stack">
          {action.error ? <Note tone="bad">{sentence(action.error.message)}</Note> : <p>{question}</p>}
          <div className="row">
            <button type="button" onClick={() => dialog.current?.close()}>
              Cancel
            </button>
            <button type="button" className="primary" disabled={action.isPending} onClick={run}>
              {action.error ? 'Try again' : `Yes, ${label.toLowerCase()}`}
            </button>
          </div>
        </div>
      </dialog>
    </>
  );
}
