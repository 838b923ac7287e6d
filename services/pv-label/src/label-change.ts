import type { Change } from '@tenure/controller';
import { IGNORE_ANNOTATION, TENANT_LABEL, Volumes, type Volume } from '@tenure/events';
import type { JsonPatchOperation } from '@tenure/kube';

export const LABEL_PATH = `/metadata/labels/${TENANT_LABEL.replace('/', '~1')}`;
const IGNORE_PATH = `/metadata/annotations/${IGNORE_ANNOTATION.replace('/', '~1')}`;

/** To the API server, a field that is missing equals null, but only if the field's parent exists. */
export const test = (path: string, value?: string): JsonPatchOperation => ({ op: 'test', path, value: value ?? null });

/** The label as it is stored, where an empty one differs from none. */
export const storedLabel = ({ tenantLabel, layout }: Volume): string | undefined =>
  tenantLabel ?? (layout?.hasEmptyTenantLabel ? '' : undefined);

/** This repair has no premise, so the controller reads the volume live first. */
export const labelChange = (volume: Volume, tenant: string): Change => ({
  verb: 'patch',
  kind: Volumes,
  object: volume,
  patch: { metadata: { labels: { [TENANT_LABEL]: tenant } } },
});

/**
 * The same change in one request: the API server tests every field that the decision read. No value of `layout` can
 * make these tests pass on a volume that is ignored, released, or labelled or claimed otherwise than `volume` says.
 */
export function testedLabelChange(volume: Volume, tenant: string): Change {
  const { layout, claim } = volume;
  if (!layout || !claim || layout.hasIgnoreAnnotation) return labelChange(volume, tenant);
  const label = storedLabel(volume);
  const hasLabels = layout.hasLabels || label !== undefined;
  return {
    verb: 'patch',
    kind: Volumes,
    object: volume,
    premise: [
      test('/metadata/uid', volume.uid),
      test('/metadata/creationTimestamp', volume.createdAt),
      hasLabels ? test(LABEL_PATH, label) : test('/metadata/labels'),
      test(layout.hasAnnotations ? IGNORE_PATH : '/metadata/annotations'),
      test('/spec/claimRef/namespace', claim.namespace),
      test('/spec/claimRef/name', claim.name || undefined),
      test('/spec/claimRef/uid', claim.uid),
      test('/status/phase', layout.phase),
    ],
    patch: [
      hasLabels
        ? { op: 'add', path: LABEL_PATH, value: tenant }
        : { op: 'add', path: '/metadata/labels', value: { [TENANT_LABEL]: tenant } },
    ],
  };
}
