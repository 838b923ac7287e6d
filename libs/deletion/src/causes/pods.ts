import type { V1Node } from '@kubernetes/client-node';
import { Namespaces } from '@tenure/events';
import { fact, kubectl, next, refTo, type Cause, type LabelledFact } from '@tenure/findings';
import { PODS, resource, type Raw } from '@tenure/kube';
import { command, someOf } from '@tenure/text';
import { describeItem, finalizersOf, type Item } from '../read/item';
import type { Evidence } from '../read/evidence';
import { cause, type Explained } from './cause';
import { tenure } from './release-steps';

const NODES = resource('v1', 'Node', 'nodes', 'cluster');

/** A Pod's deletionTimestamp is the end of its grace period, not the start. */
export const graceLeftMs = ({ object }: Item, now: number): number =>
  Math.max(0, Date.parse(object.metadata.deletionTimestamp ?? '') - now || 0);

/** When the last grace period ends, if these causes wait for nothing else. Whatever they hold is then not stuck. */
export function graceEndOf(causes: Pick<Cause, 'graceEndsAt'>[]): string | undefined {
  const ends = causes.map(({ graceEndsAt }) => graceEndsAt);
  return ends.includes(undefined) ? undefined : ends.sort().at(-1);
}

export const notStuck = (graceEndsAt: string): LabelledFact =>
  fact('why', `The deletion is not stuck: it only waits for a Pod's grace period, which ends at ${graceEndsAt}.`);

async function nodeState(evidence: Evidence, name: string): Promise<'gone' | 'not ready' | undefined> {
  const node = await evidence.get<Raw<V1Node>>(NODES, { name });
  if (node.state !== 'found') return node.state === 'absent' ? 'gone' : undefined;
  const ready = node.value.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  return ready ? undefined : 'not ready';
}

/** A deleting Pod goes once its kubelet has said that it stopped, which sets its grace to 0, and it has no finalizer. */
export async function podCause(
  evidence: Evidence,
  pod: Item,
  finalizerCause: (finalizer: string) => Promise<Explained>,
): Promise<Explained> {
  const { metadata, placement: { node, claims = [] } = {} } = pod.object;
  const finalizers = finalizersOf(pod);
  const mounts =
    claims.length > 0 && fact('claims', `Claim ${someOf(claims)} cannot be deleted until this Pod is gone.`);
  const namespace = evidence.context.get(Namespaces, { name: metadata.namespace ?? '' });
  const first =
    namespace.state === 'found' &&
    namespace.value.deletedAt !== undefined &&
    fact('effect', 'Kubernetes deletes nothing else in the namespace until its Pods have gone.');
  const name = describeItem(pod);
  const say = (rest: Parameters<typeof cause>[2]): Explained => cause('PodNotTerminating', refTo(PODS, metadata), rest);

  if (graceLeftMs(pod, evidence.context.now()) > 0) {
    return say({
      graceEndsAt: metadata.deletionTimestamp,
      title: `${name} is still within its grace period`,
      state: 'stopping',
      evidence: [fact('until', `The grace period ends at ${metadata.deletionTimestamp ?? ''}.`), mounts],
      steps: [
        next.reads(
          'Wait for the Pod to stop.',
          first ? command('tenure', 'explain', metadata.namespace ?? '', '--wait') : tenure('explain', pod, '--wait'),
        ),
      ],
    });
  }
  if (node === undefined || !metadata.deletionGracePeriodSeconds) {
    return say({
      title: `${name} ${node ? `on Node ${node} ` : ''}is not running, but will not finish deleting`,
      state: 'stopped',
      evidence: [
        finalizers.length > 0 && fact('limit', 'Forcing the deletion of a Pod does nothing while it has a finalizer.'),
        first,
        mounts,
      ],
      steps: [next.reads('See what holds the Pod.', kubectl('describe', PODS, metadata))],
      causes: await Promise.all(finalizers.map((finalizer) => finalizerCause(finalizer))),
    });
  }
  const state = await nodeState(evidence, node);
  // The Node is part of the selector, so the command spares a Pod that has since taken this name on another Node.
  const onThatNode = `--field-selector=metadata.name=${metadata.name},spec.nodeName=${node}`;
  const force = command(
    'kubectl',
    'delete',
    'pods',
    '-n',
    metadata.namespace ?? '',
    onThatNode,
    '--force',
    '--grace-period=0',
  );
  return say({
    ...(state && { source: `Node ${node}` }),
    title: `${name} will not finish deleting, because Node ${node} ${state ? `is ${state}` : 'has not reported on it'}`,
    state: `waits for Node ${node}`,
    began: metadata.deletionTimestamp,
    evidence: [
      fact(
        'why',
        `The grace period is over, but Node ${node}${state ? `, which is ${state},` : ''} has not said that the Pod stopped.`,
      ),
      first,
      finalizers.length > 0 && fact('finalizer', `The Pod also has finalizer ${someOf(finalizers)}.`),
      mounts,
    ],
    steps: [
      state === 'gone'
        ? next.destroys(
            'Only once you know that the machine is off, force the deletion. A Pod that still runs may go on writing to its volumes.',
            force,
          )
        : next.reads("Check the Node's kubelet.", kubectl('describe', NODES, { name: node })),
    ],
  });
}

/** When everything is deleted at once, a claim is held by its protection finalizer until its Pods have gone. */
export function claimCause({ type, object }: Item, users: Item[], causes: Cause[]): Explained {
  const names = users.map(({ object: { metadata, placement } }) => `${metadata.name} on Node ${placement?.node ?? ''}`);
  const graceEndsAt = causes.length === users.length ? graceEndOf(causes) : undefined;
  return cause('VolumeInUse', refTo(type, object.metadata), {
    ...(graceEndsAt && { graceEndsAt }),
    title: `${describeItem({ type, object })} cannot be deleted while a Pod uses it`,
    state: 'in use',
    evidence: [fact('users', `The claim is used by Pod ${someOf(names)}.`)],
    steps: causes.find(({ reason }) => reason === 'DependentRemains')?.steps ?? [
      next.reads(
        "Leave the claim's finalizer alone, and find out why the Pod is still there.",
        command('kubectl', 'get', 'pods', '-n', object.metadata.namespace ?? ''),
      ),
    ],
    causes,
  });
}

export function unseenPodCause(name: string, certain: boolean): Cause {
  return cause('PodNotTerminating', refTo(Namespaces, { name }), {
    title: `${certain ? 'Pods remain' : 'A Pod probably remains'} in namespace ${name}`,
    evidence: [
      fact(
        'why',
        certain
          ? "The namespace's conditions say that Pods remain, but Pods could not be listed."
          : 'Pods could not be listed. No condition names a cause, and a remaining Pod is the only cause that conditions never show.',
      ),
    ],
    steps: [next.reads('List the Pods.', command('kubectl', 'get', 'pods', '-n', name, '-o', 'wide'))],
  });
}
