// Two teardowns that break the contract, to show that the oracle notices.
import { pause } from '@tenure/async';
import { pathOf } from '@tenure/kube';
import { K } from '../kinds';
import type { Output } from '../oracle';
import type { ModelTeardown } from './stage';

const output = (code: number, outcome: string): Output => ({
  code,
  namespace: { outcome, message: '', data: [], breaks: [] },
  unchecked: [],
});

export const IMPOSTORS: Record<string, ModelTeardown> = {
  'always-refuses': async () => output(1, 'Refused'),

  'plain-deletion': async (model, { dryRun, timeoutMs }) => {
    const { plot, api } = model.world;
    const body = dryRun ? { dryRun: ['All'] } : {};
    const { code } = await model.serve({ method: 'DELETE', path: pathOf(K.Namespace, { name: plot.name }), body });
    if (code !== 200) return output(1, 'Refused');
    if (dryRun) return output(0, 'Planned');
    for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await pause(1000))
      if (!api.get(plot.namespace)) return output(0, 'Gone');
    return output(1, 'Stuck');
  },
};
