/** Who a command calls as. The local stack's secrets are only ever sent to the local stack. */
import { InputError } from '../../shared/input-error.ts';
import { readDemoFile } from '../demo/demo-file.ts';
import { readStackFile } from '../stack/stack-file.ts';
import type { AccessOptions } from './access-options.ts';
import { ApiClient } from './api-client.ts';

function gatewayUrl({ url, dir }: AccessOptions): string {
  if (!url) return readStackFile(dir).gatewayUrl;
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url;
  throw new InputError(`"${url}" is not a gateway's URL, such as https://weir.example.com`);
}

export function adminAccess(options: AccessOptions): ApiClient {
  const { url, dir, adminClientId: clientId, adminClientSecret: clientSecret } = options;
  if (clientSecret) return new ApiClient(gatewayUrl(options), { clientId, clientSecret });
  if (url) throw new InputError('This is for an admin: set WEIR_ADMIN_CLIENT_SECRET.');
  const stack = readStackFile(dir);
  return new ApiClient(stack.gatewayUrl, stack.admin);
}

export function subscriberAccess(options: AccessOptions): { api: ApiClient; kafkaPassword?: string } {
  const { clientId, clientSecret, kafkaPassword } = options;
  const url = gatewayUrl(options);
  if (clientId && clientSecret) return { api: new ApiClient(url, { clientId, clientSecret }), kafkaPassword };
  const demo = options.url || clientId || clientSecret ? undefined : readDemoFile(options.dir).account;
  if (demo) return { api: new ApiClient(url, demo), kafkaPassword: kafkaPassword ?? demo.kafkaPassword };
  throw new InputError(
    "Fences and subscriptions are a subscriber's: set WEIR_CLIENT_ID and WEIR_CLIENT_SECRET to what POST /v1/subscribers returned.",
  );
}
