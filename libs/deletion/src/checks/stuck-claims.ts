import type { V1StorageClass } from '@kubernetes/client-node';
import { unlisted, type Check } from '@tenure/controller';
import { Claims, Namespaces, TENANT_LABEL, Volumes, type Namespace } from '@tenure/events';
import { fact, kubectl, next, refTo, type Finding, type NextStep } from '@tenure/findings';
import { keyOf, resource, type KubeObject, type Raw, type Resource } from '@tenure/kube';
import { sentences, someOf } from '@tenure/text';
import { jsonPatch } from '../causes/removals';
import { Evidence } from '../read/evidence';
import { finding } from '../settings';
import {
  fits,
  heirOf,
  isKept,
  isReservedFor,
  ownershipOf,
  tenantOf,
  waitOf,
  type Ownership,
  type RawClaim,
  type RawVolume,
  type Wait,
} from './claim-matching';

const CLASSES = resource('storage.k8s.io/v1', 'StorageClass', 'storageclasses', 'cluster');
const LABEL_PATH = `/metadata/labels/${TENANT_LABEL.replace('/', '~1')}`;
const MOST_OFFERED = 3;

const formerHome = ({ spec }: RawVolume): string => spec?.claimRef?.namespace ?? '';

/**
 * The volume stays reserved by name, because any claim in the cluster could take one with no claimRef. The patch fails
 * if the volume has changed at all, since the advice rests on its labels and its policy too.
 */
function handOver(volume: RawVolume, claim: RawClaim, tenant: string | undefined): string {
  const { resourceVersion, labels } = volume.metadata;
  const { namespace, name } = claim.metadata;
  const reference = { apiVersion: 'v1', kind: Claims.kind, namespace, name };
  // Capsule lets a claim bind only to a volume that has its Tenant's label.
  const label = labels
    ? { op: 'add', path: LABEL_PATH, value: tenant }
    : { op: 'add', path: '/metadata/labels', value: { [TENANT_LABEL]: tenant } };
  return jsonPatch(Volumes, volume.metadata, [
    { op: 'test', path: '/metadata/resourceVersion', value: resourceVersion },
    isReservedFor(volume, claim)
      ? { op: 'remove', path: '/spec/claimRef/uid' }
      : { op: 'replace', path: '/spec/claimRef', value: reference },
    ...(tenant !== undefined && !labels?.[TENANT_LABEL] ? [label] : []),
  ]);
}

function offer(volume: RawVolume, claim: RawClaim, home: Namespace, { verdict }: Ownership): NextStep {
  const { name } = volume.metadata;
  const tenant = tenantOf(home);
  const change = isReservedFor(volume, claim)
    ? `remove the old UID from the claimRef of volume ${name}`
    : `reserve volume ${name} for this claim`;
  const condition =
    verdict === 'own'
      ? 'If the claim is meant to have the old data'
      : `Only if you know that the old data belongs to ${tenant === undefined ? `the users of namespace ${home.name}` : `Tenant ${tenant}`}`;
  return (verdict === 'own' ? next.repairs : next.destroys)(
    `${condition}, ${change}. That hands the old data to the new claim, whose Pods can read and overwrite it.`,
    handOver(volume, claim, tenant),
  );
}

const HOW: Record<Wait['how'], string> = {
  names: 'The claim names volume',
  reserved: "No free volume fits the claim. The claim's name is in the claimRef of volume",
  selects: "No free volume fits the claim. The claim's selector matches volume",
  suits: 'No provisioner or free volume can serve the claim. Its class, size and modes fit volume',
};

function stuckClaim(
  claim: RawClaim,
  { how, volumes }: Wait,
  home: Namespace,
  judge: (volume: RawVolume) => Ownership,
): Finding {
  const all = volumes.map((volume) => ({ volume, ownership: judge(volume) }));
  const usable = all.filter(({ volume, ownership }) => isKept(volume) && ownership.verdict !== 'foreign');
  const shown = (usable.length > 0 ? usable : all).slice(0, MOST_OFFERED);
  const isForeign = usable.length === 0 && all.some(({ ownership }) => ownership.verdict === 'foreign');
  return finding('ClaimStuck', refTo(Claims, claim.metadata), {
    title: `Claim ${keyOf(claim.metadata)} stays Pending, because ${how === 'suits' ? 'each volume that fits it' : 'its volume'} is still reserved for an earlier claim`,
    // Findings are folded by their state, and the steps of one must never be taken for those of another's data.
    state: usable.length > 0 ? 'Pending' : "Pending, and must not have the volume's data",
    began: claim.metadata.creationTimestamp,
    evidence: [
      fact('volume', `${HOW[how]} ${someOf(volumes.map(({ metadata }) => metadata.name))}.`),
      ...shown.flatMap(({ volume, ownership }) => {
        const { namespace, name = '', uid = '' } = volume.spec?.claimRef ?? {};
        return [
          fact(
            'why',
            `Volume ${volume.metadata.name} is ${volume.status?.phase}. Its claimRef holds the UID of an earlier claim ${keyOf({ namespace, name })} (${uid}), so Kubernetes binds it to no other.`,
          ),
          fact(
            'data',
            sentences(
              ownership.why,
              !isKept(volume) && 'The volume is being deleted or is not retained, so that data may be gone.',
            ),
          ),
          usable.length > 0 &&
            !fits(volume, claim) &&
            fact(
              'mismatch',
              `Volume ${volume.metadata.name} is smaller than the claim asks for, or has other modes. Kubernetes does not check that when the volume is reserved for the claim.`,
            ),
        ];
      }),
      usable.length > 1 && fact('choice', 'The claim can have only one of these volumes. Choose one.'),
    ],
    steps: [
      ...shown.map(({ volume }) =>
        next.reads('See what the volume is.', kubectl('describe', Volumes, volume.metadata)),
      ),
      next.repairs(
        sentences(
          isForeign && "Do not free the volume for this claim: that could hand it someone else's data.",
          usable.length > 0 ? 'To start with no data, give' : 'Give',
          how === 'names'
            ? 'the claim a new volume. Its volumeName cannot be changed, so create the claim again without it.'
            : 'the claim a new volume that fits it.',
        ),
      ),
      ...(usable.length > 0 ? shown : []).map(({ volume, ownership }) => offer(volume, claim, home, ownership)),
    ],
  });
}

/** Finds Pending claims that wait for a Released volume. It makes no request unless some volume is Released or Failed. */
export const stuckClaims: Check = async (context) => {
  if (!context.list(Volumes).some(({ phase }) => phase)) return {};
  const evidence = new Evidence(context);
  const read = async <T extends KubeObject>(type: Resource, wanted: (object: T) => boolean, namespace?: string) => {
    const listed = await evidence.collect('stuck claims', type, { namespace }, (each) =>
      wanted(each as T) ? [each as T] : [],
    );
    if ('objects' in listed) return listed.objects;
    evidence.unchecked.push(unlisted(type, namespace, listed.error));
    return undefined;
  };
  const pendingIn = (namespace: string | undefined) =>
    read<RawClaim>(
      Claims,
      ({ metadata, status }) => status?.phase === 'Pending' && !metadata.deletionTimestamp,
      namespace,
    );
  const claims = await pendingIn(context.focus.namespace);
  if (!claims?.length) return { unchecked: evidence.unchecked };
  const [volumes = [], classes] = await Promise.all([
    read<RawVolume>(Volumes, ({ status }) => status?.phase !== 'Bound'),
    claims.every(({ spec }) => spec?.volumeName)
      ? []
      : read<Raw<V1StorageClass>>(CLASSES, ({ provisioner }) => provisioner !== 'kubernetes.io/no-provisioner'),
  ]);
  const namespaceCalled = (name = ''): Namespace | undefined => {
    const lookup = context.get(Namespaces, { name });
    return lookup.state === 'found' ? lookup.value : undefined;
  };
  const waits = claims.flatMap((claim) => {
    const home = namespaceCalled(claim.metadata.namespace);
    // If the classes could not be read, any of them may have a provisioner.
    const hasProvisioner = classes?.some(({ metadata }) => metadata.name === claim.spec?.storageClassName) ?? true;
    const wait = home && !home.deletedAt && waitOf(claim, volumes, hasProvisioner);
    return wait ? { claim, wait, home } : [];
  });
  const reachesOut = waits.some(({ wait, home }) => wait.volumes.some((each) => formerHome(each) !== home.name));
  const pending = reachesOut ? await pendingIn(undefined) : claims;

  const judge = ({ claim, wait, home }: (typeof waits)[number], volume: RawVolume): Ownership => {
    const from = formerHome(volume);
    const refused = (why: string): Ownership => ({
      verdict: 'foreign',
      why: `The data on volume ${volume.metadata.name} came from ${why}.`,
    });
    if (context.get(Namespaces, { name: from }).state === 'unknown')
      return refused(`namespace ${from}, whose owner could not be read`);
    const ownership = ownershipOf(volume, home, namespaceCalled(from));
    if (ownership.verdict === 'foreign') return ownership;
    if (!pending && from !== home.name) return refused(`namespace ${from}, whose claims could not be read`);
    const heir = heirOf(volume, claim, pending ?? claims);
    if (heir) return refused(`a claim called ${keyOf(heir.metadata)}, and a new claim of that name is Pending too`);
    if (wait.how === 'suits' && from !== home.name)
      return refused(`another namespace, ${from}, and nothing ties it to this claim`);
    return ownership;
  };
  return {
    findings: waits.map((each) => stuckClaim(each.claim, each.wait, each.home, (volume) => judge(each, volume))),
    unchecked: evidence.unchecked,
  };
};
