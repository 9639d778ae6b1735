import { QueryClientProvider } from '@tanstack/react-query';
import { type ReactNode, useEffect } from 'react';
import { createRoot } from 'react-dom/client';
import { Router } from 'wouter';
import { queries } from './api/hooks.ts';
import { useToken } from './api/session.ts';
import { Shell } from './shell.tsx';
import { SignIn, takeCodeFromLink } from './sign-in.tsx';

function App({ linkError }: { linkError: Error | undefined }): ReactNode {
  const token = useToken();
  useEffect(() => {
    // Nothing of one account stays for the next.
    if (token === null) queries.clear();
  }, [token]);
  return token === null ? <SignIn linkError={linkError} /> : <Shell />;
}

// A link that differs only in its fragment does not load the page again.
addEventListener('hashchange', () => location.hash.startsWith('#code=') && location.reload());

const linkError = await takeCodeFromLink();
createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <Router base="/console">
      <App linkError={linkError} />
    </Router>
  </QueryClientProvider>,
);
