import { selectNamespaces, type Selection } from '@tenure/deletion';
import { Namespaces } from '@tenure/events';
import type { KubeObject, KubeReader } from '@tenure/kube';
import type { Connection } from '../connect';
import type { Ending } from './ending';
import type { Target } from './namespace-watch';
import { tearDown, type RunOptions } from './run';

/** A selected namespace. It stops being one if its labels stop matching, or if `objection` says so. */
export function targetOf(
  api: KubeReader,
  { selector: labelSelector }: Selection,
  { name, uid }: Pick<KubeObject['metadata'], 'name' | 'uid'>,
  objection?: () => Promise<string | undefined>,
): Target {
  const hasLabels = async (): Promise<boolean> =>
    labelSelector === undefined ||
    (await api.list(Namespaces, { labelSelector, fieldSelector: `metadata.name=${name}`, metadataOnly: true })).length >
      0;
  return {
    name,
    uid,
    objection: async () => ((await hasLabels()) ? objection?.() : `Its labels no longer match ${labelSelector ?? ''}.`),
  };
}

export async function tearDownMatching(
  connection: Connection,
  selection: Selection,
  options: RunOptions,
): Promise<Ending> {
  const { api, config, installation } = connection;
  const home = config.namespace ?? (installation?.state === 'found' ? installation.value.id.namespace : undefined);
  const { chosen, spared, refusal } = await selectNamespaces(api, selection, home);
  const targets = chosen.map(({ metadata }) => targetOf(api, selection, metadata));
  return {
    teardowns: refusal ? [] : await tearDown(connection, targets, options),
    spared,
    pattern: { selection, refusal, matched: targets.map(({ name }) => name), limit: '--max' },
  };
}
