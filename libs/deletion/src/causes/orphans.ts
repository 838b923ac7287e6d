import type { Check } from '@tenure/controller';
import { Namespaces } from '@tenure/events';
import { refTo, type Finding } from '@tenure/findings';
import { command, sentences, someOf } from '@tenure/text';
import { contentsOf } from '../read/contents';
import { finalizersOf, type Item } from '../read/item';
import { Evidence } from '../read/evidence';
import { finding, type DeletionConfig } from '../settings';

function orphan(item: Item, namespace: string): Finding {
  const finalizers = finalizersOf(item);
  return finding('OrphanedObject', refTo(item.type, item.object.metadata), {
    message: sentences(
      `It outlived namespace ${namespace}, which was forced away before it was empty.`,
      finalizers.length > 0 && `Finalizer ${someOf(finalizers)} holds it.`,
      'It cannot be patched while there is no such namespace.',
    ),
    remedy:
      'Re-create the namespace, then delete it again and let it finish. Beware: its old workloads may start again, and ' +
      `its old Secrets come back with it, for whoever has rights in a namespace of that name: ${command('kubectl', 'create', 'namespace', namespace)}`,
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
