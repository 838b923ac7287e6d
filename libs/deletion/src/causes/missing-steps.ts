// The steps for an object that a deletion needs, or may need, and that is gone.
import { describeRef, next, type NextStep, type ObjectRef } from '@tenure/findings';
import { isCustom } from '../forecast/marks';
import type { Pending } from './pending';
import { forcing, givingUp, release } from './release-steps';
import { nextTry, waysOut } from './ways-out';

/** An error that a missing object could cause, though it does not name the object. */
const MAY_BE_MISSING =
  /not ?found|no ?such|exist|missing|credential|secret|authori[sz]|authenticat|config ?map|providerconfig/i;

const cannotRestore = (missing: ObjectRef): string =>
  `${describeRef(missing)} cannot be made again while its namespace is being deleted.`;

/** A Node's object can be deleted while its machine still runs. */
const withoutNode = (pending: Pending, node: ObjectRef): NextStep[] => [
  ...waysOut(pending),
  forcing(pending)(
    `Only once you know that the machine of ${describeRef(node)} is gone too, remove the finalizer.`,
    release(pending),
  ),
];

/** For a referenced object that is gone, when nothing says that the controller needs it. */
export function ifNeeded(pending: Pending): NextStep[] | undefined {
  const { lost, entry, quotes, log } = pending;
  const gone = lost.filter(({ state }) => state === 'gone').map(({ object }) => object);
  const node = gone.find(({ kind }) => kind === 'Node');
  const errors = [...quotes, ...log.errors];
  // In a custom resource, `nodeName` may be a machine of another system, such as a hypervisor.
  const isOurs = !isCustom(pending.item.type) || errors.length === 0 || errors.some((each) => /\bnode\b/i.test(each));
  if (node && isOurs) return withoutNode(pending, node);
  if (errors.length > 0 && !errors.some((each) => MAY_BE_MISSING.test(each))) return undefined;
  // The catalogue lists the custom resources that a controller needs, and it may have deleted the others itself.
  const suspects = gone.filter(({ apiVersion, kind }) => kind !== 'Node' && (!entry || apiVersion === 'v1'));
  const final = suspects.find(({ namespace }) => pending.isTerminating(namespace));
  if (final) return givingUp(pending, `${cannotRestore(final)} If the controller needs it, delete`);
  const [first] = suspects;
  return (
    first && [
      next.repairs(`If the controller needs ${describeRef(first)}, restore that as it was, from Git or a backup.`),
      ...waysOut(pending),
    ]
  );
}

/** Nothing can be created in a Terminating namespace, so what was there cannot be restored. */
export const restoreSteps = (pending: Pending, missing: ObjectRef): NextStep[] =>
  pending.isTerminating(missing.namespace)
    ? givingUp(pending, `${cannotRestore(missing)} Delete`)
    : missing.kind === 'Node'
      ? withoutNode(pending, missing)
      : [
          next.repairs(
            `Restore ${describeRef(missing)} as it was, from Git or a backup. The controller then finishes the deletion at its next try.`,
          ),
          ...nextTry(pending, 'repairs'),
        ];
