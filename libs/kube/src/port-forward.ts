import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { classifyKubernetes, classifySocket, TenureError } from '@tenure/errors';
import { quote } from '@tenure/text';
import type { KubeClient } from './client';
import { PODS } from './pods';
import { keyOf, pathOf, type ObjectId } from './resources';
import { readText } from './transport';

const HANDSHAKE_MS = 15_000;
const LONGEST_FAILURE = 500;

/** Each message starts with the number of its channel. A channel's first message holds only the pod's port. */
const DATA_CHANNEL = 0;
const PORT_BYTES = 2;

export interface PortForward {
  /** `HOST:PORT` on loopback. It takes one connection. */
  address: string;
  /** Why the kubelet ended the forward, if it said. */
  failure: TenureError | undefined;
  close(): void;
}

/**
 * Leads a local port to a port of a pod. client-node's `PortForward` is not used, because it logs in by itself, without
 * the proxy, impersonation and plugin policy of this client.
 */
export async function forwardPort(client: KubeClient, pod: ObjectId, port: number): Promise<PortForward> {
  // Every process loads this library, and few forward a port.
  const { WebSocket } = await import('ws');
  const action = `forward a port of pod ${keyOf(pod)}`;
  const { server } = client.credentials;
  const { agent, headers } = await client.credentials.access();
  const url = `${server.href.replace(/\/$/, '')}${pathOf(PODS, pod, 'portforward')}?ports=${port}`;
  const remote = new WebSocket(url, 'v4.channel.k8s.io', {
    agent,
    headers: { ...headers, 'user-agent': client.userAgent },
    handshakeTimeout: HANDSHAKE_MS,
    perMessageDeflate: false,
  });

  const listener = createServer({ noDelay: true });
  const forward: PortForward = {
    address: '',
    failure: undefined,
    close() {
      listener.close();
      remote.terminate();
    },
  };
  // What the pod sends before anyone has connected waits in this promise's queue, in order.
  const local = new Promise<Socket>((resolve) => listener.once('connection', resolve));
  void local.then((socket) => {
    listener.close();
    socket.on('data', (data: Buffer) => remote.send(Buffer.concat([Buffer.of(DATA_CHANNEL), data])));
    socket.on('error', () => undefined).on('close', () => remote.close());
  });
  const begun = new Set<number | undefined>();
  remote.on('message', (message: Buffer) => {
    const [channel] = message;
    const data = message.subarray(1 + (begun.has(channel) ? 0 : PORT_BYTES));
    begun.add(channel);
    if (data.length === 0) return;
    if (channel === DATA_CHANNEL) return void local.then((socket) => socket.write(data));
    const why = quote(data.toString(), LONGEST_FAILURE);
    forward.failure = new TenureError('Transient', 'Unreachable', `cannot ${action}: ${why}`);
  });
  remote.on('close', () => void local.then((socket) => socket.end()));

  await new Promise((resolve, reject) => {
    remote.on('open', resolve);
    remote.on('error', (error) => reject(classifySocket(`pod ${keyOf(pod)} through ${server.origin}`, error)));
    remote.on('unexpected-response', (_request, response) => {
      const refusal = (body: string): TenureError =>
        classifyKubernetes({ action, plural: PODS.plural, name: pod.name }, { code: response.statusCode ?? 0, body });
      readText(response).then((body) => reject(refusal(body)), reject);
    });
  }).catch((error: unknown) => {
    forward.close();
    throw error;
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  forward.address = `127.0.0.1:${(listener.address() as AddressInfo).port}`;
  return forward;
}
