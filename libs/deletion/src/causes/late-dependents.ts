// Dependents that were created after a deletion began. Waiting does not help while something keeps making more.
import { describeRef, fact, kubectl, next, uniqueBy } from '@tenure/findings';
import { someOf } from '@tenure/text';
import { textsAt } from '../catalogue/fields';
import { keeperOf } from '../forecast/marks';
import { whyNotReady } from '../logs/pod-faults';
import { liveObject } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { describeItem, isDeleting, isOneOf, refOf, type Item } from '../read/item';
import { cause, type Explained } from './cause';
import { FOREGROUND } from './dependents';
import type { Pending } from './pending';
import { failingConditions } from './quotes';
import { deleteByUid } from './removals';

const isLater = ({ item }: Pending, { object }: Item): boolean =>
  object.metadata.creationTimestamp > (item.object.metadata.deletionTimestamp ?? '');

/** Many controllers do their clean-up in a Job. */
const isCleanUp = (pending: Pending, item: Item): boolean =>
  pending.finalizer !== FOREGROUND && isOneOf(item, 'jobs.batch') && isLater(pending, item);

export const isMadeSince = (pending: Pending, dependent: Item): boolean =>
  isLater(pending, dependent) && !isCleanUp(pending, dependent);

/** One cause, for the newest of the `late` dependents. */
export async function remadeCause(evidence: Evidence, pending: Pending, late: Item[]): Promise<Explained[]> {
  const [newest] = late.toSorted((a, b) =>
    b.object.metadata.creationTimestamp.localeCompare(a.object.metadata.creationTimestamp),
  );
  if (!newest) return [];
  const object = (await liveObject(evidence, newest)) ?? newest.object;
  const [first] = (object.metadata.managedFields ?? []).toSorted((a, b) => (a.time ?? '').localeCompare(b.time ?? ''));
  const maker = keeperOf({ ...newest, object }) ?? (first?.manager ? `field manager "${first.manager}"` : undefined);
  const waiting = describeItem(pending.item);
  return [
    cause('DependentRemains', refOf(newest), {
      title: `${describeItem(newest)} was created after the deletion began`,
      state: 'created since',
      evidence: [
        fact(
          'why',
          `${someOf(late.map(describeItem), 3)} ${late.length > 1 ? 'were' : 'was'} created${maker ? ` by ${maker}` : ''} after the deletion began. While more are created, waiting does not help, and nor does deleting them.`,
        ),
      ],
      steps: [
        next.reads(
          'See what created it.',
          kubectl('get', newest.type, object.metadata, '-o', 'yaml', '--show-managed-fields'),
        ),
        pending.finalizer === FOREGROUND
          ? next.repairs(
              `Change the deletion to a background one. ${waiting} then goes without waiting, and Kubernetes deletes its dependents afterwards.`,
              deleteByUid(pending.item),
            )
          : next.repairs(`Stop ${maker ?? 'whatever creates them'} from creating more.`),
        pending.finalizer !== FOREGROUND &&
          !isDeleting(newest) &&
          next.destroys('Then, if it is not needed, delete it.', deleteByUid(newest)),
      ],
    }),
  ];
}

/** The Jobs that the controller has started since the deletion began, and that have not succeeded. */
export async function cleanUpJobCauses(evidence: Evidence, pending: Pending): Promise<Explained[]> {
  const jobs = pending.children.filter((each) => isCleanUp(pending, each) && !isDeleting(each)).slice(0, 3);
  const causes = uniqueBy(jobs, describeItem).map(async (job): Promise<Explained[]> => {
    const whole = await liveObject(evidence, job);
    if (!whole || Number(textsAt(whole, 'status.succeeded')[0]) > 0) return [];
    const { name, namespace = '' } = whole.metadata;
    const { facts, step } = await whyNotReady(evidence, { kind: 'Job', namespace, name });
    const failures = failingConditions(whole).filter((each) => !facts.some(({ text }) => text.includes(each)));
    // A Job whose Pod is ready is simply still at work.
    if (facts.length + failures.length === 0) return [];
    return [
      cause('DependentRemains', refOf(job), {
        title: `${describeRef(refOf(job))} was started for a deletion, and has not succeeded`,
        state: 'not finished',
        evidence: [...failures.slice(0, 1).map((each) => fact('why', each)), ...facts],
        steps: [
          step ?? next.reads('See why the Job does not run.', kubectl('describe', job.type, whole.metadata)),
          next.repairs('Fix what stops the Job. The controller probably waits for it to succeed.'),
        ],
      }),
    ];
  });
  return (await Promise.all(causes)).flat();
}
