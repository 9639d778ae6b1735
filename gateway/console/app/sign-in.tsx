import { type ReactNode, useState } from 'react';
import { type Body, call } from './api/client.ts';
import { useAction } from './api/hooks.ts';
import { currentToken, setToken } from './api/session.ts';
import { Form, Text } from './ui/form.tsx';
import { sentence } from './ui/format.tsx';
import { Card, Note } from './ui/page.tsx';

async function signIn(form: Body<'POST /v1/token'> & Record<string, string>): Promise<void> {
  setToken((await call('POST /v1/token', {}, { body: new URLSearchParams(form) })).access_token);
}

/** If the gateway cannot end the token, the tab keeps it, so that the user knows and can try again. */
export async function signOut(): Promise<void> {
  await call('POST /v1/sign-outs', {}, { body: new URLSearchParams({ token: currentToken() ?? '' }) }).catch(
    (error: Error) => {
      throw new Error(`You are still signed in. ${sentence(error.message)}`);
    },
  );
  setToken(null);
}

/** Signs in with the link's code, if it has one, and resolves with why that failed. */
export async function takeCodeFromLink(): Promise<Error | undefined> {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  if (code === null) return undefined;
  history.replaceState(null, '', location.pathname);
  return signIn({ grant_type: 'urn:weir:sign-in-code', code }).then(
    () => undefined,
    (error: Error) => error,
  );
}

export function SignIn({ linkError }: { linkError: Error | undefined }): ReactNode {
  const [id, setId] = useState('');
  const [secret, setSecret] = useState('');
  const action = useAction(() =>
    signIn({ grant_type: 'client_credentials', client_id: id.trim(), client_secret: secret.trim() }),
  );
  return (
    <main className="sign-in stack">
      <title>Sign in · Weir</title>
      <h1 className="brand">Weir</h1>
      {linkError && action.isIdle && <Note tone="warn">{sentence(linkError.message)}.</Note>}
      <Card title="Sign in">
        <Form action={action} submit="Sign in">
          <Text
            label="Client id"
            hint="Such as subscriber.shop, or admin"
            required
            autoComplete="username"
            autoCapitalize="none"
            value={id}
            onChange={setId}
          />
          <Text
            label="Client secret"
            type="password"
            required
            autoComplete="current-password"
            value={secret}
            onChange={setSecret}
          />
        </Form>
      </Card>
    </main>
  );
}
