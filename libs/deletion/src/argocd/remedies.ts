import {
  ClusterSecrets,
  EDITED_ANNOTATION,
  LONGEST_SECRET_TEXT,
  MANAGED_BY_LABEL,
  plainList,
  type ClusterSecret,
} from '@tenure/events';
import { fact, next, type LabelledFact, type NextStep } from '@tenure/findings';
import { isNamespaceName } from '@tenure/kube';
import { command } from '@tenure/text';
import { jsonPatch } from '../causes/removals';

export const MOST_NAMED = 100;
/** Linux allows one argument 128 KiB. */
const LONGEST_COMMAND = 128_000;
const LONGEST_TESTED = 1000;

const OWNERS: Record<NonNullable<ClusterSecret['owner']>['tool'], string> = {
  Helm: 'its next upgrade will revert an outside edit, or refuse to run over the conflict, so change its values too',
  'External Secrets': 'it will revert an outside edit, so change the list at its source',
  'Argo CD': 'it will revert an outside edit when it syncs, so change the list in Git',
  Flux: 'it will revert an outside edit when it reconciles, so change the list in Git',
  'argocd-operator': `it will revert the removal of a namespace that exists and is labelled ${MANAGED_BY_LABEL}`,
};

export const ownerWarning = ({ owner }: ClusterSecret): LabelledFact | undefined =>
  owner &&
  fact('owner', `${owner.tool}${owner.name ? ` (${owner.name})` : ''} owns this Secret: ${OWNERS[owner.tool]}.`);

function without({ namespaces }: ClusterSecret, names: string[]): string[] {
  const leaving = new Set(names);
  return namespaces.filter((name) => !leaving.has(name));
}

/**
 * The commands test only the fields that they rest on. A stored finding can be hours old, and other writers change the
 * Secret's resourceVersion meanwhile.
 */
const secretPatch = (secret: ClusterSecret, operations: object[]): string =>
  jsonPatch(ClusterSecrets, secret, [{ op: 'test', path: '/metadata/uid', value: secret.uid }, ...operations]);

const annotationPath = (key: string): string => `/metadata/annotations/${key.replace('/', '~1')}`;

/**
 * A command that removes these records, given by annotation. It fails if one has changed since, so that it cannot drop a
 * name that nobody has seen. For a long record it tests the time of Tenure's last edit, since only an edit suspends a name.
 */
export function annotationRemoval(secret: ClusterSecret, records: Record<string, string | undefined>): string {
  const operations = Object.entries(records).flatMap(([key, text]) => {
    if (text === undefined) return [];
    const [tested, value] = text.length > LONGEST_TESTED ? [EDITED_ANNOTATION, secret.editedAt ?? null] : [key, text];
    return [
      { op: 'test', path: annotationPath(tested), value },
      { op: 'remove', path: annotationPath(key) },
    ];
  });
  return secretPatch(secret, operations);
}

/**
 * A command that takes `names` out of the list, and fails if the list has changed since. With `condition`, an
 * argument of `kubectl wait --for`, it also fails unless each of those namespaces still meets that. There is no command
 * if it would leave no namespace in the list, or cannot carry the rest of the list whole.
 */
function listRemoval(secret: ClusterSecret, names: string[], condition?: string): string | undefined {
  const rest = without(secret, names);
  if (!rest.some(isNamespaceName) || rest.some((entry) => entry.length >= LONGEST_SECRET_TEXT)) return undefined;
  if (secret.storedList === '') return undefined;
  const patch = secretPatch(secret, [
    { op: 'test', path: '/data/namespaces', value: secret.storedList ?? plainList(secret.namespaces) },
    { op: 'add', path: '/stringData', value: { namespaces: rest.join(',') } },
  ]);
  const line = [
    ...(condition ? [command('kubectl', 'wait', `--for=${condition}`, '--timeout=0', 'namespaces', ...names)] : []),
    patch,
  ].join(' && ');
  return line.length > LONGEST_COMMAND ? undefined : line;
}

/** The step `mend`, a whole sentence, and as an alternative the removal of `names` from the list. */
export function removal(secret: ClusterSecret, names: string[], mend: string, condition?: string): NextStep[] {
  const them = names.length > 1 ? 'the names' : 'the name';
  if (!without(secret, names).some(isNamespaceName))
    return [
      next.repairs(mend),
      next.repairs(
        'Or add a namespace that Argo CD can use to the list. Do not empty the list or delete the Secret: either gives Argo CD the whole cluster.',
      ),
    ];
  const line = listRemoval(secret, names, condition);
  return [
    next.repairs(mend),
    line
      ? next.repairs(`Or remove ${them} from the list. This command fails if the list has changed since.`, line)
      : next.repairs(
          `Or remove ${them} where the list is written. The list, or an entry of it, is too long for a command.`,
        ),
  ];
}
