import { type ReactNode, useRef, useState } from 'react';

export function Code({ of }: { of: string | object }): ReactNode {
  const text = typeof of === 'string' ? of : JSON.stringify(of, null, 2);
  const block = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState<string>();
  // Over plain HTTP a page has no clipboard, so the text is selected too.
  async function copy(): Promise<void> {
    if (block.current) getSelection()?.selectAllChildren(block.current);
    await navigator.clipboard?.writeText(text).then(() => setCopied(text));
  }
  return (
    <div className="field">
      <pre ref={block}>{text}</pre>
      <div>
        <button type="button" onClick={copy}>
          {copied === text ? 'Copied' : 'Copy'}
        </button>
      </div>
    </div>
  );
}
