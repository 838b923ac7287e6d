import type { Check } from '@tenure/controller';
import { Namespaces } from '@tenure/events';
import { fact, next, refTo, type Finding } from '@tenure/findings';
import { command, someOf } from '@tenure/text';
import { contentsOf } from '../read/contents';
import { describeItem, finalizersOf, type Item } from '../read/item';
import { Evidence } from '../read/evidence';
import { finding, type DeletionConfig } from '../settings';

function orphan(item: Item, namespace: string): Finding {
  const finalizers = finalizersOf(item);
  return finding('OrphanedObject', refTo(item.type, item.object.metadata), {
    title: `${describeItem(item)} still exists, although its namespace is gone`,
    evidence: [
      fact('why', `Namespace ${namespace} was removed by force before it was empty.`),
      finalizers.length > 0 && fact('finalizer', `Finalizer ${someOf(finalizers)} holds the object.`),
      fact('effect', 'The object cannot be patched while there is no such namespace.'),
    ],
    steps: [
      next.repairs(
        'Re-create the namespace, then delete it again and let it finish. Beware: its old workloads may start again, and its old Secrets come back with it, for whoever has rights in a namespace of that name.',
        command('kubectl', 'create', 'namespace', namespace),
      ),
    ],
  });
}

/** Finds objects whose namespace is gone. It lists every kind, so only a command runs it. */
export const orphanedObjects =
  ({ stuckAfter }: DeletionConfig): Check =>
  async (context) => {
    const evidence = new Evidence(context);
    const { byNamespace } = await contentsOf(evidence, stuckAfter);
    const suspects = [...byNamespace].filter(([name]) => context.get(Namespaces, { name }).state === 'absent');
    // Namespaces were listed before their contents, so one of these may simply be new.
    const live = await Promise.all(suspects.map(([name]) => evidence.get(Namespaces, { name })));
    const findings = suspects
      .filter((_, at) => live[at]?.state === 'absent')
      .flatMap(([name, items]) => items.map((item) => orphan(item, name)));
    return { findings, unchecked: evidence.unchecked };
  };
