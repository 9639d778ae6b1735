import { Component, type ReactNode } from 'react';
import { Note } from './page.tsx';

/** A view that fails, as when its code is gone after an upgrade, leaves the rest of the console standing. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Note tone="bad">
        <div className="row spread">
          This view failed: {error.message}
          <button type="button" onClick={() => location.reload()}>
            Try again
          </button>
        </div>
      </Note>
    );
  }
}
