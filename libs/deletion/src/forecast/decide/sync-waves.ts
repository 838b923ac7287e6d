// Argo CD deletes an Application's objects wave by wave, the highest first, and all objects of a wave at once.
import { managingTool, Namespaces } from '@tenure/events';
import { fact, next, refTo } from '@tenure/findings';
import type { KubeObject } from '@tenure/kube';
import { someOf } from '@tenure/text';
import { describeItem } from '../../read/item';
import { keepMarkOf } from '../marks';
import type { Risk } from '../types';
import type { Relations } from './relations';

const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';

function applicationOf(object: KubeObject): string | undefined {
  const { tool, name } = managingTool(object) ?? {};
  return tool === 'Argo CD' ? name : undefined;
}

/** Argo CD falls back on Helm's hook weight, and then on 0. */
const waveOf = ({ metadata: { annotations = {} } }: KubeObject): number =>
  Number(
    [annotations[SYNC_WAVE], annotations['helm.sh/hook-weight']].find((each) => /^[+-]?\d+$/.test(each ?? '')) ?? 0,
  );

/** Warns if deleting an Application would delete the Namespace no later than the objects in it that have finalizers. */
export function syncWaveRisks(relations: Relations): Risk[] {
  const { namespace } = relations.facts;
  const application = applicationOf(namespace);
  if (application === undefined || keepMarkOf(namespace)) return [];
  const wave = waveOf(namespace);
  const late = [...relations.held.keys()].filter((item) => {
    const deployed = [item, ...relations.ancestors(item)].find(({ object }) => applicationOf(object) === application);
    return deployed && waveOf(deployed.object) <= wave;
  });
  if (late.length === 0) return [];
  const message = `Application ${application} has the Namespace in sync wave ${wave}, and these objects with finalizers in no later wave: ${someOf(late.map(describeItem), 5)}. If the Application is deleted, their clean-up must run in a Terminating namespace, and may hang or leak.`;
  return [
    {
      object: refTo(Namespaces, { name: relations.name }),
      title: `Argo CD would delete namespace ${relations.name} before its objects have cleaned up`,
      message,
      evidence: [fact('sync wave', message)],
      steps: [
        next.repairs(
          `In Git, annotate the Namespace with ${SYNC_WAVE} "${Math.min(...late.map(({ object }) => waveOf(object)), wave) - 1}". Also give those objects a later wave than the Secrets and operators that they need, or add a PreDelete hook that runs teardown with --keep-namespace.`,
        ),
      ],
    },
  ];
}
