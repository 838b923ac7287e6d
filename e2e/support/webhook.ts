import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { apply, closeServer, listen, LOOPBACK, remove, type ControlPlane } from '@tenure/sandbox';
import { eventually, uniqueName } from './waiting';

export interface AdmissionRequest {
  operation: 'CREATE' | 'UPDATE' | 'DELETE';
  name: string;
  namespace?: string;
  dryRun: boolean;
  userInfo: { username: string };
  object;
  oldObject;
}

/** `undefined` admits the request. A string refuses it with that message. */
export type Verdict = undefined | void | string | { code: number; message: string };

export interface WebhookOptions {
  /** The webhook's own name, as refusals quote it. Default: one made from the configuration's. */
  webhookName?: string;
  resources: string[];
  apiGroups?: string[];
  operations?: AdmissionRequest['operation'][];
  namespaceSelector?: object;
  objectSelector?: object;
  /** A JSON Patch for every request that is admitted. With it, the webhook is a mutating one. */
  mutation?: object[];
  review: (request: AdmissionRequest) => Verdict | Promise<Verdict>;
}

/** An admission webhook on loopback that fails closed. Resolves once the API server calls it. */
export async function startWebhook(cluster: ControlPlane, options: WebhookOptions) {
  const {
    resources,
    apiGroups = ['*'],
    operations = ['CREATE', 'UPDATE'],
    review,
    webhookName,
    mutation,
    ...selectors
  } = options;
  const name = uniqueName('webhook');
  const requests: AdmissionRequest[] = [];
  let called = false;
  // The API server keeps idle connections for longer than Node would, and fails a review if one is closed under it.
  const server = createServer({ ...cluster.tls, keepAliveTimeout: 120_000 }, async (incoming, response) => {
    try {
      const { apiVersion, kind, request } = (await json(incoming)) as { apiVersion; kind; request };
      const isCanary = incoming.url!.startsWith('/canary');
      if (isCanary) called = true;
      else requests.push(request);
      const verdict = isCanary ? undefined : await review(request);
      const status = typeof verdict === 'string' ? { message: verdict } : verdict;
      const patch = mutation && !isCanary && { patchType: 'JSONPatch', patch: btoa(JSON.stringify(mutation)) };
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: !status, status, ...patch } }),
      );
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  const url = `https://${LOOPBACK}:${await listen(server)}`;
  const hook = (path: string, rule: object, rest: object) => ({
    name: `${path}.${name}.test`,
    clientConfig: { url: `${url}/${path}`, caBundle: Buffer.from(cluster.tls.ca).toString('base64') },
    rules: [{ apiVersions: ['*'], ...rule }],
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    ...rest,
  });
  const [configuration] = await apply(cluster.client, {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: mutation ? 'MutatingWebhookConfiguration' : 'ValidatingWebhookConfiguration',
    metadata: { name },
    webhooks: [
      hook('review', { apiGroups, resources, operations }, { ...selectors, ...(webhookName && { name: webhookName }) }),
      // The API server loads a configuration as a whole, so a call to this hook shows that the main hook is active.
      hook(
        'canary',
        { apiGroups: [''], resources: ['configmaps'], operations: ['CREATE'] },
        { objectSelector: { matchLabels: { canary: name } } },
      ),
    ],
  });
  const inForce = async () => {
    called = false;
    const body = { metadata: { name, labels: { canary: name } } };
    const path = '/api/v1/namespaces/default/configmaps';
    await cluster.client.request('create', {
      action: 'try the webhook',
      method: 'POST',
      path,
      query: { dryRun: 'All' },
      body,
    });
    return called;
  };
  await eventually(inForce);
  return {
    name,
    url,
    requests,
    /** Stops the server but leaves the webhook registered, so that calls to it fail. */
    crash: () => closeServer(server),
    /** Resolves once the API server no longer calls it. */
    async stop() {
      await remove(cluster.client, configuration);
      await eventually(async () => !(await inForce()));
      await closeServer(server);
    },
  };
}
