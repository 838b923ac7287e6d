// Steps that remove a reference to something that is gone. Each has a command that fails if what it removes has changed since it was read.
import {
  ApiServices,
  Definitions,
  type ApiService,
  type Binding,
  type Kind,
  type ServiceRef,
  type WebhookConfiguration,
} from '@tenure/events';
import { kubectl, next, type NextStep } from '@tenure/findings';
import { pathOf, type ObjectId, type Resource } from '@tenure/kube';
import { command, shellQuote } from '@tenure/text';
import type { Item } from '../read/item';

/** Gives a step, from the start of its sentence, which says when the step is right. */
export type ConditionalStep = (condition: string) => NextStep;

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
): ConditionalStep {
  const operations = configuration.webhooks.map(({ name, service }, index) => {
    if (!service || !gone(service)) return [];
    const path = `/webhooks/${index}`;
    return [...tests(path, { name }), ...tests(`${path}/clientConfig/service`, service), { op: 'remove', path }];
  });
  const patch = jsonPatch(kind, configuration, operations.reverse().flat());
  return (condition) =>
    next.destroys(`${condition}, remove the webhooks that call the Service. Their checks then no longer apply.`, patch);
}

export function removeSubjects(kind: Kind, binding: Binding, namespaces: string[]): ConditionalStep {
  const guests = binding.guests.filter(({ namespace }) => namespaces.includes(namespace));
  // An event that an earlier watcher stored does not say where a subject is.
  if (guests.some(({ index }) => index === undefined))
    return (condition) =>
      next.reads(
        `${condition}, remove those subjects. This prints the command.`,
        command('tenure', 'doctor', '-n', namespaces[0] ?? ''),
      );
  const operations = guests.toReversed().flatMap(({ kind, name, namespace, index = 0 }) => {
    const path = `/subjects/${index}`;
    return [...tests(path, { kind, name, ...(kind === 'ServiceAccount' && { namespace }) }), { op: 'remove', path }];
  });
  return (condition) => next.repairs(`${condition}, remove those subjects.`, jsonPatch(kind, binding, operations));
}

/** Removes the object's references to its owners, so that the garbage collector keeps it. */
export function removeOwners({ type, object: { metadata } }: Item): string {
  const operations = (metadata.ownerReferences ?? []).map(({ uid }, index) => {
    const path = `/metadata/ownerReferences/${index}`;
    return [...tests(path, { uid }), { op: 'remove', path }];
  });
  return jsonPatch(type, metadata, operations.reverse().flat());
}

/** Deletes in the background, and fails on a later object of the same name. Only the raw form of `kubectl` takes a UID. */
export const deleteByUid = ({ type, object: { metadata } }: Item): string =>
  kubectlWith(
    { preconditions: { uid: metadata.uid }, propagationPolicy: 'Background' },
    'delete',
    '--raw',
    pathOf(type, metadata),
  );

/** The whole of `conversion` is replaced, because the API server rejects a `webhook` beside the strategy None. */
export function dropConversion(definition: ObjectId, service: ServiceRef | undefined): ConditionalStep {
  const path = '/spec/conversion';
  const patch = jsonPatch(Definitions, definition, [
    ...tests(`${path}/webhook/clientConfig/service`, service ?? {}),
    { op: 'replace', path, value: { strategy: 'None' } },
  ]);
  return (condition) =>
    next.destroys(
      `${condition}, turn conversion off. In every namespace, an object that is then written in another version loses the fields that this version lacks.`,
      patch,
    );
}

/**
 * The aggregator's probes keep changing an unavailable APIService's resourceVersion, so that is no precondition. A dry run
 * first tests its Service and its outage. Only the raw form of `kubectl delete` takes a UID.
 */
export function unregisterApi({ name, uid, service, outage }: ApiService): ConditionalStep {
  const unchanged = [
    ...tests('/spec/service', service ?? {}),
    ...tests('/status/conditions/0', outage ? { status: 'False', reason: outage.reason } : {}),
  ];
  const check = `${jsonPatch(ApiServices, { name }, unchanged)} --dry-run=server`;
  const options = { preconditions: { uid } };
  const line = `${check} && ${kubectlWith(options, 'delete', '--raw', pathOf(ApiServices, { name }))}`;
  return (condition) => next.leaves(`${condition}, unregister the API. Whatever its server stored stays there.`, line);
}
