// Remedies that remove a reference to something that is gone. Each continues a sentence that says when it is right, and
// ends in a command that fails if what it removes has changed since it was read.
import {
  ApiServices,
  Definitions,
  type ApiService,
  type Binding,
  type Kind,
  type ServiceRef,
  type WebhookConfiguration,
} from '@tenure/events';
import { kubectl } from '@tenure/findings';
import { pathOf, type ObjectId, type Resource } from '@tenure/kube';
import { command, shellQuote } from '@tenure/text';

export const jsonPatch = (target: Resource, id: ObjectId, operations: object[]): string =>
  kubectl('patch', target, id, '--type=json', '-p', JSON.stringify(operations));

/** A `kubectl` command that reads `body` as its file. */
export const kubectlWith = (body: object, ...words: string[]): string =>
  `${command('kubectl', ...words, '-f', '-')} <<< ${shellQuote(JSON.stringify(body))}`;

const tests = (path: string, fields: object): object[] =>
  Object.entries(fields).map(([field, value]: [string, unknown]) => ({ op: 'test', path: `${path}/${field}`, value }));

/** Removes the webhooks whose Service is `gone`, and leaves the others. The last goes first, so that no index shifts. */
export function removeWebhooks(
  kind: Kind,
  configuration: WebhookConfiguration,
  gone: (service: ServiceRef) => boolean,
): string {
  const operations = configuration.webhooks.map(({ name, service }, index) => {
    if (!service || !gone(service)) return [];
    const path = `/webhooks/${index}`;
    return [...tests(path, { name }), ...tests(`${path}/clientConfig/service`, service), { op: 'remove', path }];
  });
  return `take out the webhooks that call it, which ends the checks that they made: ${jsonPatch(kind, configuration, operations.reverse().flat())}`;
}

export function removeSubjects(kind: Kind, binding: Binding, namespaces: string[]): string {
  const guests = binding.guests.filter(({ namespace }) => namespaces.includes(namespace));
  // An event that an earlier watcher stored does not say where a subject is.
  if (guests.some(({ index }) => index === undefined))
    return `take its subjects out. This prints the command: ${command('tenure', 'doctor', '-n', namespaces[0] ?? '')}`;
  const operations = guests.toReversed().flatMap(({ kind, name, namespace, index = 0 }) => {
    const path = `/subjects/${index}`;
    return [...tests(path, { kind, name, ...(kind === 'ServiceAccount' && { namespace }) }), { op: 'remove', path }];
  });
  return `take its subjects out: ${jsonPatch(kind, binding, operations)}`;
}

/** The whole of `conversion` is replaced, because the API server rejects a `webhook` beside the strategy None. */
export function dropConversion(definition: ObjectId, service: ServiceRef | undefined): string {
  const path = '/spec/conversion';
  const patch = jsonPatch(Definitions, definition, [
    ...tests(`${path}/webhook/clientConfig/service`, service ?? {}),
    { op: 'replace', path, value: { strategy: 'None' } },
  ]);
  return `turn conversion off. In every namespace, an object that is then written in another version loses the fields that this version lacks: ${patch}`;
}

/**
 * The aggregator's probes keep changing an unavailable APIService's resourceVersion, so that is no precondition. A dry run
 * first tests its Service and its outage. Only the raw form of `kubectl delete` takes a UID.
 */
export function unregisterApi({ name, uid, service, outage }: ApiService): string {
  const unchanged = [
    ...tests('/spec/service', service ?? {}),
    ...tests('/status/conditions/0', outage ? { status: 'False', reason: outage.reason } : {}),
  ];
  const check = `${jsonPatch(ApiServices, { name }, unchanged)} --dry-run=server`;
  const options = { preconditions: { uid } };
  return `unregister its API. Whatever its server stored stays there: ${check} && ${kubectlWith(options, 'delete', '--raw', pathOf(ApiServices, { name }))}`;
}
