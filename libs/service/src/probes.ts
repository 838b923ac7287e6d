import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { messageOf, systemCode, UsageError } from '@tenure/errors';
import { printable } from '@tenure/text';
import type { Host } from './application';

async function answer(path: string | undefined, { health, telemetry }: Host): Promise<[status: number, body: string]> {
  // Liveness does not depend on NATS or the API server: a restart would not bring them back.
  if (path === '/healthz') return [200, 'ok\n'];
  if (path === '/metrics') return [200, `${await telemetry.scrape()}\n`];
  if (path !== '/readyz') return [404, 'try /healthz, /readyz or /metrics\n'];
  const reasons = health.reasons();
  return reasons.length === 0
    ? [200, 'ok\n']
    : [503, reasons.map(({ service, why }) => `${service}: ${printable(why)}\n`).join('')];
}

export async function serveProbes(host: Host, address: string, port: number): Promise<Server> {
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0], host)
      .catch((error: unknown): [number, string] => [500, `${messageOf(error)}\n`])
      .then(([status, body]) => response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(body));
  });
  try {
    await once(server.listen(port, address), 'listening');
  } catch (error) {
    const why = systemCode(error) === 'EADDRINUSE' ? 'it is in use; choose another --port' : messageOf(error);
    throw new UsageError(`cannot listen on ${address}:${port}: ${why}`);
  }
  return server;
}
