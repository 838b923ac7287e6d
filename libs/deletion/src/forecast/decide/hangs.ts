import { TEMPORAL_FINALIZER, Tenants } from '@tenure/events';
import { detail, fact, kubectl, next, present, refTo, type NextStep } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { command, sentences, someOf } from '@tenure/text';
import { mayGuard } from '../../catalogue/deleting';
import { describeItem, isOneOf, isPod, refOf } from '../../read/item';
import type { ControlledHold, NamespaceFacts } from '../facts';
import { isCustom, isInTenant } from '../marks';
import type { Hang, Risk } from '../types';
import type { Needs } from './needs';
import type { Relations } from './relations';

const inOrder = (name: string): NextStep =>
  next.reads(
    'See how a teardown would delete this object before the namespace.',
    command('tenure', 'teardown', name, '--dry-run'),
  );

function capsuleWords({ namespace, tenancy }: NamespaceFacts, { item }: ControlledHold): string | false {
  if (!isInTenant(namespace))
    return tenancy.hasTenants && 'The namespace is in no Tenant, so Capsule will not remove the finalizer.';
  return isPod(item.type)
    ? 'Capsule removes no finalizer from a Pod.'
    : "Capsule will remove the finalizer once the Pods have gone. Whatever the finalizer's controller has not cleaned up by then is left behind.";
}

/** What the controller needs beside the object. A name alone counts only for a credential or settings. */
function neededBeside({ item, entry }: ControlledHold, needs: Needs): string[] {
  const mayUseMentions = isCustom(item.type) && mayGuard(entry);
  const needed = needs
    .of(item)
    .filter(
      (need) =>
        need.basis === 'catalogue' ||
        (need.basis === 'mention' && mayUseMentions && isOneOf(need.item, 'secrets', 'serviceaccounts', 'configmaps')),
    );
  return [...new Set(needed.map((need) => `${qualifiedPlural(need.item.type)}/${need.item.object.metadata.name}`))];
}

/** One third party's finalizer. It has `when` if there is a sign that it would not be removed. */
function judge(hold: ControlledHold, relations: Relations, needs: Needs): Risk & Partial<Hang> {
  const { facts } = relations;
  const { name } = facts.namespace.metadata;
  const { item, finalizer, entry, controller, rightsOnlyInside, stuckElsewhere } = hold;
  const { state, candidates = [] } = controller;
  const idle = state !== 'Running' && state !== 'Unknown';
  const inside =
    candidates.length > 0
      ? candidates.every(({ namespace }) => namespace === name)
      : state !== 'Gone' && entry?.controller.runs === 'beside';
  const needed = neededBeside(hold, needs);
  const unordered = sentences(
    inside &&
      `Deleting namespace ${name} may hang, because a finalizer's controller runs inside it, and Pods are deleted first.`,
    !inside &&
      rightsOnlyInside &&
      `Deleting namespace ${name} may hang, because a finalizer's controller has its rights from a RoleBinding inside it.`,
    needed.length > 0 &&
      `Deleting namespace ${name} may hang, because this object's clean-up needs ${someOf(needed)}, which would be deleted at the same time.`,
  );
  const elsewhere = stuckElsewhere.length > 0 && `The same finalizer already holds ${someOf(stuckElsewhere, 5)}.`;
  // Tenure's finalizer service finishes a Temporal deletion that the operator leaves.
  const whenIdle = finalizer === TEMPORAL_FINALIZER ? 'may' : 'always';
  const when = idle ? whenIdle : elsewhere ? 'may' : unordered ? 'withoutOrder' : undefined;
  const signs = sentences(
    idle && `Deleting namespace ${name} may hang, because a finalizer's controller is not working.`,
    unordered,
    elsewhere,
  );
  const capsule = capsuleWords(facts, hold);
  const evidence = present([
    fact('finalizer', `It has finalizer ${finalizer}.`),
    signs && fact('why', signs),
    (state === 'Running' ? detail : fact)('controller', controller.evidence),
    capsule && fact('capsule', capsule),
  ]);
  const byHand =
    "A teardown leaves this object to the namespace's own deletion. If its controller stops during that deletion, delete the object first. Look at the object.";
  return {
    object: refOf(item),
    ...(when
      ? { when }
      : { harmless: true, title: `${describeItem(item)} has a finalizer that the deletion will wait for` }),
    message: sentences(...evidence.map(({ text, verbose }) => !verbose && text)),
    evidence,
    steps: present([
      relations.goingFirst.has(item)
        ? inOrder(name)
        : next.reads(byHand, kubectl('describe', item.type, item.object.metadata)),
      idle && next.repairs('Get its controller working.'),
    ]),
  };
}

/** The garbage collector deletes a namespace with its Tenant, although nobody asked for that namespace to go. */
function unprotectedTenant({ tenancy: { tenant }, namespace, items }: NamespaceFacts): Risk[] {
  if (!tenant || tenant.preventDeletion) return [];
  const claims = someOf(
    items.filter((item) => isOneOf(item, 'persistentvolumeclaims')).map(({ object }) => object.metadata.name),
  );
  const patch = JSON.stringify({ spec: { preventDeletion: true } });
  return [
    {
      object: refTo(Tenants, tenant),
      harmless: true,
      message: `The Tenant has no spec.preventDeletion. Removing the Tenant, or reinstalling its CRD, deletes namespace ${namespace.metadata.name}${claims && ` and claim ${claims}`}.`,
      title: `Tenant ${tenant.name} is not protected from deletion`,
      steps: [
        next.repairs(
          'Never delete the Tenant CRD while Tenants exist. Have Capsule refuse the deletion of this Tenant.',
          kubectl('patch', Tenants, tenant, '--type=merge', '-p', patch),
        ),
      ],
    },
  ];
}

/** What a deletion would hang on, and as `notes` the finalizers and webhooks that show no sign of it. */
export function hangsOf(relations: Relations, needs: Needs): { hangs: Hang[]; notes: Risk[] } {
  const { facts } = relations;
  const { name } = facts.namespace.metadata;
  const all: (Risk & Partial<Hang>)[] = [
    ...facts.faults.map(({ cause: { object, title, message, evidence, steps, causes }, certain }) => ({
      ...{ object, title, steps, causes },
      message: `Deleting namespace ${name} would hang. ${message}`,
      evidence: [fact('risk', `Deleting namespace ${name} would hang on this.`), ...evidence],
      when: certain ? ('always' as const) : ('may' as const),
    })),
    ...facts.suspects
      .toSorted((a, b) => Number(b.hasHeldOthers) - Number(a.hasHeldOthers))
      .map(({ cause: { object, title, message, evidence, steps }, hasHeldOthers }) => ({
        ...{ object, title, message, evidence, steps },
        ...(hasHeldOthers ? { when: 'may' as const } : { harmless: true }),
      })),
    ...facts.holds.map((hold) => judge(hold, relations, needs)),
    ...[...relations.earlyClaims].map(([claim, { secrets, drivers }]) => ({
      object: refOf(claim),
      when: 'withoutOrder' as const,
      message: `Deleting namespace ${name} may leave this claim's disk behind, because deleting the disk needs ${someOf([...drivers, ...secrets].map(describeItem)) || 'a Secret'}, which would be deleted at the same time.`,
      steps: [inOrder(name)],
    })),
  ];
  return {
    hangs: all.filter((each): each is Hang => each.when !== undefined),
    notes: [...all.filter(({ when }) => !when), ...unprotectedTenant(facts)],
  };
}
