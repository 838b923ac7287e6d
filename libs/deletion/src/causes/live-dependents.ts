// Follows a dependent that nobody has deleted to the object that someone must act on.
import { Volumes } from '@tenure/events';
import { fact, findingId, kubectl, next, uniqueBy, type NextStep, type Sparse } from '@tenure/findings';
import { groupOf, PODS, resource } from '@tenure/kube';
import { command } from '@tenure/text';
import type { Catalogue } from '../catalogue/catalogue';
import { textsAt } from '../catalogue/fields';
import { keeperOf } from '../forecast/marks';
import { itemNamed, itemsOf, usersOf } from '../read/contents';
import { liveObject } from '../read/deleting';
import type { Evidence } from '../read/evidence';
import { describeItem, isDeleting, isOneOf, refOf, type Item } from '../read/item';
import { cause, type Explained } from './cause';
import { deletionAdvice } from './deletion-advice';
import { unnoticedSteps } from './finalizer-remedy';
import type { Pending } from './pending';
import { deleteByUid } from './removals';

const CLAIMS = resource('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims', 'namespaced');
const MOST_OWNERS = 5;
const MOST_USERS = 3;
const KEEP_CLAIM =
  'If the claim must stay, change nothing. Its volume keeps working, and stays for as long as the claim does.';
const COPY_DATA = 'If the data is still needed, copy it now. The claim works for as long as a Pod uses it.';

interface Chain {
  /** The objects that led here. The last one waits for the dependent. */
  above: Item[];
  /** Why that object waits, if a finalizer's controller must notice that the dependent has gone. */
  waiting: Pending | undefined;
  /** Says what holds an owner that is being deleted. */
  whyHeld: (owner: Item) => Promise<Explained[]>;
}

const look = ({ type, object }: Item): NextStep =>
  next.reads('Look at it first.', kubectl('describe', type, object.metadata));

/** A link of the chain, whose steps are those of its first deeper cause. */
const link = (item: Item, title: string, state: string, causes: Explained[]): Explained =>
  cause('DependentRemains', refOf(item), { title, state, steps: causes[0]?.steps ?? [look(item)], causes });

export class LiveDependents {
  constructor(
    private readonly evidence: Evidence,
    private readonly catalogue: Catalogue,
    private readonly chain: Chain,
  ) {}

  async causeOf(item: Item): Promise<Explained> {
    const name = describeItem(item);
    if (isDeleting(item))
      return cause('DependentRemains', refOf(item), {
        title: `${name} is being deleted too, and must finish first`,
        state: 'deleting',
        steps: [next.reads('See what holds it.', command('tenure', 'explain', item.object.metadata.name))],
      });
    const [title, state] = [`${name} must be deleted first, and is not being deleted`, 'not being deleted'];
    if (isOneOf(item, 'volumeattachments.storage.k8s.io')) return this.attachmentCause(item);

    const owner = await this.topOwnerOf(item);
    if (owner && isDeleting(owner)) return link(item, title, state, await this.chain.whyHeld(owner));
    if (owner) {
      const { facts, steps } = await deletionAdvice(this.evidence, this.catalogue, owner, this.chain.waiting);
      const remakes = cause('DependentRemains', refOf(owner), {
        title: `${describeItem(owner)} owns ${name}, which must be deleted first`,
        state: 'not being deleted',
        evidence: [
          fact('why', `Deleting only ${name} does not help, because its owner would create it again.`),
          ...facts,
        ],
        steps: [
          look(owner),
          next.repairs(`If it must stay, change it so that it no longer creates ${name}.`),
          ...steps,
        ],
      });
      return link(item, title, state, [remakes]);
    }

    const { facts, steps } = await deletionAdvice(this.evidence, this.catalogue, item, this.chain.waiting);
    const { waiting } = this.chain;
    const isNoticed = !waiting || !unnoticedSteps(waiting);
    const users = isOneOf(item, CLAIMS.plural) && isNoticed ? await this.userCauses(item, steps) : [];
    if (users.length > 0) return link(item, title, state, users);
    const keep = isOneOf(item, CLAIMS.plural)
      ? KEEP_CLAIM
      : 'If it must stay, change it so that it no longer depends on the object that is being deleted.';
    return cause('DependentRemains', refOf(item), {
      title,
      state,
      evidence: facts,
      steps: [look(item), next.repairs(keep), ...steps],
    });
  }

  /** For a live Pod that uses a claim. `then` is what remains to be done once no Pod does. */
  async userCause(pod: Item, claim: Item, then: Sparse<NextStep> = []): Promise<Explained> {
    const owner = await this.topOwnerOf(pod);
    const title = (user: Item): string => `${describeItem(user)} still uses claim ${claim.object.metadata.name}`;
    if (owner && isDeleting(owner)) return link(pod, title(pod), 'uses the claim', await this.chain.whyHeld(owner));
    // A Pod is not scheduled while its claim is being deleted, so the owner's next Pod cannot hold such a claim.
    const scales =
      owner &&
      isOneOf(owner, 'deployments.apps', 'replicasets.apps', ...(isDeleting(claim) ? [] : ['statefulsets.apps']));
    const target = owner && (scales || !isDeleting(claim)) ? owner : pod;
    const loses = isDeleting(claim)
      ? ' Kubernetes then deletes the claim, and may delete its data.'
      : isOneOf(target, 'statefulsets.apps')
        ? ' That also deletes all of its claims, if its retention policy whenScaled is Delete.'
        : '';
    const keeper =
      scales && keeperOf({ ...target, object: (await liveObject(this.evidence, target)) ?? target.object });
    const afterwards = isOneOf(owner ?? pod, 'statefulsets.apps')
      ? 'then creates the Pod again, with a new and empty claim'
      : 'may then create another Pod, which cannot start without the claim';
    const stop = scales
      ? next.destroys(
          `If it may stop, scale it to zero.${loses}`,
          kubectl('scale', target.type, target.object.metadata, '--replicas=0'),
        )
      : target === pod
        ? next.destroys(`If the Pod may stop, delete it.${loses}`, deleteByUid(pod))
        : next.destroys(`If it no longer needs the claim, change it so that its Pods do not mount the claim.`);
    const end = cause('DependentRemains', refOf(target), {
      title: title(target),
      state: 'uses the claim',
      evidence: [
        keeper && fact('keeper', `${keeper} manages it and may undo a change, so make the change in its source too.`),
        owner && target === pod && fact('owner', `${describeItem(owner)} owns the Pod, and ${afterwards}.`),
      ],
      steps: [look(target), next.repairs(isDeleting(claim) ? COPY_DATA : KEEP_CLAIM), stop, ...then],
    });
    return target === pod ? end : link(pod, title(pod), 'uses the claim', [end]);
  }

  private async userCauses(claim: Item, steps: Sparse<NextStep>, node?: string): Promise<Explained[]> {
    const pods = usersOf(claim, (await itemsOf(this.evidence, PODS, claim.object.metadata.namespace)) ?? []);
    const users = pods
      .filter(({ object }) => node === undefined || object.placement?.node === node)
      .slice(0, MOST_USERS);
    const then = steps.map((step) => step && { ...step, text: `Then go on to ${describeItem(claim)}. ${step.text}` });
    const causes = users.map(async (pod) =>
      isDeleting(pod) ? this.chain.whyHeld(pod) : [await this.userCause(pod, claim, then)],
    );
    return uniqueBy((await Promise.all(causes)).flat(), findingId);
  }

  /** Kubernetes deletes a VolumeAttachment itself. Deleting one by hand would detach a disk that may be in use. */
  private async attachmentCause(item: Item): Promise<Explained> {
    const { evidence } = this;
    const whole = await liveObject(evidence, item);
    const [[name = ''], [node]] = [textsAt(whole, 'spec.source.persistentVolumeName'), textsAt(whole, 'spec.nodeName')];
    const [volume] = (name && (await itemNamed(evidence, Volumes, { name }))) || [];
    const wholeVolume = volume && (await liveObject(evidence, volume));
    const [[claimName], [namespace]] = [
      textsAt(wholeVolume, 'spec.claimRef.name'),
      textsAt(wholeVolume, 'spec.claimRef.namespace'),
    ];
    const [claim] = (claimName && (await itemNamed(evidence, CLAIMS, { name: claimName, namespace }))) || [];
    const users = claim ? await this.userCauses(claim, [], node) : [];
    const title = `${describeItem(item)} keeps the volume attached${node ? ` to Node ${node}` : ''}`;
    if (users.length > 0) return link(item, title, 'attached', users);
    return cause('DependentRemains', refOf(item), {
      title,
      state: 'attached',
      evidence: [fact('why', 'Kubernetes deletes the attachment once its Node reports that no Pod uses the volume.')],
      steps: [
        look(item),
        next.repairs(
          "Leave the attachment to Kubernetes. Stop any Pod that uses the volume, and check the Node's kubelet.",
        ),
      ],
    });
  }

  /** The highest object that controls this one, if that is not itself waiting in this chain. */
  private async topOwnerOf(item: Item): Promise<Item | undefined> {
    const { resources } = await this.evidence.discovery();
    let top = item;
    for (let depth = 0; depth < MOST_OWNERS && !isDeleting(top); depth++) {
      const { ownerReferences, namespace } = top.object.metadata;
      const { apiVersion = '', kind, name = '', uid } = ownerReferences?.find(({ controller }) => controller) ?? {};
      if (!uid || kind === 'Node' || this.chain.above.some(({ object }) => object.metadata.uid === uid)) break;
      const type = resources.find((each) => each.kind === kind && groupOf(each.apiVersion) === groupOf(apiVersion));
      const [owner] = (await itemNamed(this.evidence, type, { name, namespace })) ?? [];
      if (owner?.object.metadata.uid !== uid) break;
      top = owner;
    }
    return top === item ? undefined : top;
  }
}
