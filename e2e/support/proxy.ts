import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { closeServer, listen, LOOPBACK, type ControlPlane, type Identity } from '@tenure/sandbox';

export interface ProxiedRequest {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
  watch: boolean;
  /** Tells connections apart. */
  clientPort: number;
  /** Breaks the connection now, even in the middle of a watch. */
  reset(): void;
  /** Holds back the answer, as a watch that lags or goes silent does, until `resume`. */
  stall(): void;
  resume(): void;
}

/**
 * `undefined` forwards the request, and `lose-reply` forwards it and then breaks the connection. `hang` never answers.
 * An object is the answer; without a `body`, it gets a Status. To delay a request, resolve later.
 */
export type Fault =
  | undefined
  | void
  | 'reset'
  | 'hang'
  | 'lose-reply'
  | { status: number; message?: string; body?: string | object; headers?: Record<string, string> };

export type Intercept = (request: ProxiedRequest) => Fault | Promise<Fault>;

function answer(
  response: ServerResponse,
  { status, message = 'refused by the proxy', body, headers }: Extract<Fault, object>,
) {
  const content = body ?? { apiVersion: 'v1', kind: 'Status', status: 'Failure', code: status, message };
  const isText = typeof content === 'string';
  response.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json', ...headers });
  response.end(isText ? content : JSON.stringify(content));
}

/** A proxy for the API server, for faults that it cannot be made to show. `intercept` may be changed at any time. */
export async function startProxy(cluster: ControlPlane, intercept?: Intercept) {
  const options = { secureContext: createSecureContext({ ca: cluster.tls.ca }), keepAlive: true };
  // Like Tenure, the proxy keeps connections for the Lease alone. A renewal must not wait behind hundreds of handshakes.
  const agents = { lease: new https.Agent(options), other: new https.Agent(options) };
  const open = new Set<ProxiedRequest>();

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const { method = 'GET', headers, socket } = incoming;
    const { pathname: path, searchParams: query } = new URL(incoming.url!, cluster.url);
    const body = await buffer(incoming);
    let stalled: Promise<void> | undefined;
    let resume: (() => void) | undefined;
    const request: ProxiedRequest = {
      ...{ method, path, query, headers, body: body.toString(), clientPort: socket.remotePort! },
      watch: ['true', '1'].includes(query.get('watch') ?? ''),
      reset: () => void socket.destroy(),
      stall() {
        stalled ??= new Promise((resolve) => (resume = resolve));
      },
      resume() {
        resume?.();
        stalled = undefined;
      },
    };
    proxy.requests.push(request);
    open.add(request);
    response.on('close', () => open.delete(request));
    const fault = await proxy.intercept?.(request);
    if (fault === 'hang' || socket.destroyed) return;
    if (fault === 'reset') return request.reset();
    if (typeof fault === 'object') return answer(response, fault);
    const agent = path.includes('/leases/') ? agents.lease : agents.other;
    const upstream = https.request(cluster.url, { path: incoming.url, method, headers, agent }, async (reply) => {
      if (fault === 'lose-reply') return request.reset();
      await stalled;
      response.writeHead(reply.statusCode!, reply.headers).flushHeaders();
      // The end of the response is held back too, or a stalled watch would deliver its events when it closed.
      async function* unlessStalled(chunks: AsyncIterable<Buffer>) {
        for await (const chunk of chunks) yield (await stalled, chunk);
        await stalled;
      }
      pipeline(reply, unlessStalled, response, () => undefined);
    });
    upstream.on('error', request.reset).end(body);
    response.on('close', () => response.writableFinished || upstream.destroy());
  }

  const server = https.createServer({ ...cluster.tls, keepAliveTimeout: 120_000 }, (incoming, response) => {
    serve(incoming, response).catch(() => response.destroy());
  });
  const url = `https://${LOOPBACK}:${await listen(server)}`;
  const proxy = {
    url,
    intercept,
    requests: [] as ProxiedRequest[],
    /** The administrator's kubeconfig, through the proxy. */
    kubeconfig: await cluster.kubeconfigFor(undefined, url),
    kubeconfigFor: (identity: Identity) => cluster.kubeconfigFor(identity, url),
    /** The requests whose answers have not ended, such as watches. */
    open: () => [...open],
    async stop() {
      await closeServer(server);
      Object.values(agents).forEach((agent) => agent.destroy());
    },
  };
  return proxy;
}
