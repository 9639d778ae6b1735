import { once } from 'node:events';
import { createServer } from 'node:http';
import { collectDefaultMetrics, Gauge, register } from 'prom-client';
import { InputError } from '../../shared/input-error.ts';
import type { CommonSettings } from '../../shared/settings.ts';

/** The default of 10 ms keeps an idle process awake. */
const EVENT_LOOP_SAMPLE_MS = 250;

/** Serves for as long as the process lives, if a port is set. */
export async function serveMetrics(
  role: string,
  settings: CommonSettings,
  whyNotReady: () => string | undefined,
): Promise<void> {
  const { WEIR_METRICS_PORT: port, WEIR_METRICS_HOST: host } = settings;
  if (port === undefined) return;
  register.setDefaultLabels({ role });
  collectDefaultMetrics({ eventLoopMonitoringPrecision: EVENT_LOOP_SAMPLE_MS });
  new Gauge({
    name: 'weir_ready',
    help: 'Whether /readyz answers 200',
    collect() {
      this.set(Number(whyNotReady() === undefined));
    },
  });
  const server = createServer(async ({ url = '' }, response) => {
    const [path] = url.split('?');
    const cause = path === '/readyz' ? whyNotReady() : undefined;
    if (path === '/metrics')
      response.setHeader('content-type', register.contentType).end(await register.metrics());
    else if (cause !== undefined)
      response.writeHead(503, { 'content-type': 'text/plain; charset=utf-8' }).end(`${cause}\n`);
    else if (path === '/healthz' || path === '/readyz') response.writeHead(200).end();
    else response.writeHead(404).end();
  });
  await once(server.listen(port, host), 'listening').catch((error: Error) => {
    throw new InputError(`WEIR_METRICS_PORT: ${error.message}`);
  });
}
