import type { KubeClient } from '@tenure/kube';
import { apply, namespace, temporalNamespace, temporalSchedule, type Temporal } from '@tenure/sandbox';

export const PREVIEW_NAMESPACE = 'pr-43';

/** A pull request's namespace, with data on the Temporal cluster of the incidents. */
export async function stagePreviewNamespace(client: KubeClient, temporal: Temporal): Promise<void> {
  await temporal.cli('operator', 'namespace', 'create', '--namespace', 'checkout');
  await apply(
    client,
    namespace(PREVIEW_NAMESPACE),
    temporalNamespace(PREVIEW_NAMESPACE, 'checkout', { cluster: { namespace: 'workflows', name: 'prod' } }),
    temporalSchedule(PREVIEW_NAMESPACE, 'nightly', { temporalNamespace: 'checkout' }),
  );
}
