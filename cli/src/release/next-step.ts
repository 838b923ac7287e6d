import { messageOf, type TenureError } from '@tenure/errors';
import { MutatingWebhooks, Namespaces, type Kind, type Webhook } from '@tenure/events';
import { kubectl } from '@tenure/findings';
import { keyOf, type KubeObject, type KubeReader } from '@tenure/kube';
import { CAPSULE_WEBHOOKS, intercepts, parseFailure, WEBHOOK_KINDS } from '@tenure/deletion';
import { command, someOf } from '@tenure/text';

interface Found {
  kind: Kind;
  webhook: Webhook;
  describe: string;
}

/** The webhooks that the user may list. Without that right the next step is only less exact. */
async function listWebhooks(api: KubeReader): Promise<Found[]> {
  const lists = WEBHOOK_KINDS.map(async (kind) =>
    (await api.list(kind).catch(() => []))
      .map((raw) => kind.project(raw))
      .flatMap((each) =>
        each.webhooks.map((webhook) => ({ kind, webhook, describe: kubectl('describe', kind, each) })),
      ),
  );
  return (await Promise.all(lists)).flat();
}

const AGAIN = 'and run this again';

/** A mutating webhook can undo the removal, or turn it into a change that is not allowed. No answer then names it. */
export async function blameMutation(api: KubeReader, type: Kind, object: KubeObject): Promise<string | undefined> {
  const { namespace: name } = object.metadata;
  const home = name === undefined ? object : await api.get(Namespaces, { name }).catch(() => undefined);
  const mutating = (await listWebhooks(api)).filter(
    ({ kind, webhook }) =>
      kind === MutatingWebhooks && intercepts(webhook, 'UPDATE', { type, object }, home?.metadata.labels),
  );
  const [first] = mutating;
  const names = someOf(mutating.map(({ webhook }) => webhook.name));
  return (
    first &&
    `Mutating webhook ${names} may have changed the request. Ask its owner to leave deleting objects alone, ${AGAIN}. See its rules: ${first.describe}`
  );
}

/** What to do when admission refuses the removal of a finalizer. Returns `undefined` for any other error. */
export async function nextStep(
  api: KubeReader,
  type: Kind,
  object: KubeObject,
  error: TenureError,
): Promise<string | undefined> {
  if (error.reason === 'Invalid') return blameMutation(api, type, object);
  const failure = parseFailure(messageOf(error.cause));
  if (failure.type === 'policy')
    return `Do what the policy asks, or ask its owner to exempt this object, ${AGAIN}. See its rules: ${command('kubectl', 'describe', `validatingadmissionpolicies/${failure.policy}`)}`;
  if (failure.type !== 'refusal' && failure.type !== 'outage') return undefined;

  if (failure.type === 'refusal' && failure.webhook === CAPSULE_WEBHOOKS.managed)
    return `Capsule lets only its own administrators change this object, and cluster-admin is not enough. Run this again as one of the administrators that this command lists: ${command('kubectl', 'get', 'capsuleconfigurations', '-o', 'jsonpath={.items[*].spec.administrators}')}`;
  if (failure.type === 'refusal' && failure.webhook === CAPSULE_WEBHOOKS.namespaces)
    return `Capsule refuses to change a namespace whose Tenant it cannot determine. This command prints the steps to fix that: ${command('tenure', 'explain', object.metadata.name)}`;

  const found = (await listWebhooks(api)).find(({ webhook }) => webhook.name === failure.webhook);
  const everyKind = WEBHOOK_KINDS.map(({ plural }) => plural).join(',');
  const see = found
    ? `See its configuration: ${found.describe}`
    : `A cluster administrator can find its configuration: ${command('kubectl', 'get', everyKind, '-o', 'yaml')}`;
  if (failure.type === 'refusal')
    return `Do what the webhook asks, or ask its owner to exempt this object, ${AGAIN}. ${see}`;
  const service = found?.webhook.service;
  return `Bring back ${service ? `Service ${keyOf(service)}` : "the webhook's server"}, ${AGAIN}. ${see}`;
}
