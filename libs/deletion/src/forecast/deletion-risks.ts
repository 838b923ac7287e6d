import type { Check, Context } from '@tenure/controller';
import {
  ClusterSecrets,
  meansThisCluster,
  Namespaces,
  TemporalClusters,
  TemporalNamespaces,
  TemporalSchedules,
  type ClusterSecret,
  type Identity,
} from '@tenure/events';
import { refTo, type Finding } from '@tenure/findings';
import { keyOf, OptionalRights, qualifiedPlural } from '@tenure/kube';
import { command, sentences, someOf } from '@tenure/text';
import { clusterRights } from '../argocd/access';
import { findReviewer } from '../argocd/controller-account';
import { readImpact } from '../argocd/impact';
import { willBePruned } from '../argocd/pruning';
import { ownerWarning, removal } from '../argocd/remedies';
import {
  contentsOf,
  terminating,
  terminatingMs,
  wholeNamespace,
  type Contents,
  type RawNamespace,
} from '../read/contents';
import { finalizersOf, isPod, type Item } from '../read/item';
import { Evidence } from '../read/evidence';
import { finding, type DeletionConfig } from '../settings';
import { conversionCauses, deadWebhooks } from '../causes/admission';
import { apiServiceCauses } from '../causes/api-services';
import { capsuleRefusal } from '../causes/capsule';
import type { Explained } from '../causes/cause';
import { parseFailure } from '../causes/conditions';
import { HeldObjects } from '../causes/held-objects';
import { Catalogue, CLAIM_PROTECTION } from '../catalogue/catalogue';
import { namespaceWebhooks, suspectCause } from '../causes/namespace-webhooks';
import { finalizerRisks } from './finalizer-risks';
import { describeReferences, REFERRERS } from '../causes/referrers';
import { oneForEachObject, type Risk } from './risk';
import { unprotectedTenant } from './tenant-risk';

function references(context: Context, name: string): Risk[] {
  return REFERRERS.flatMap((referrer) =>
    context.find(referrer.byNamespace, name).map((object) => ({
      object: refTo(referrer.kind, object),
      severity: referrer.severity,
      message: describeReferences(
        referrer.references(object).filter(({ namespace }) => namespace === name),
        `Deleting ${name} would leave that pointing at nothing.`,
      ),
      remedy: referrer.remedy(object, [name], `Keep ${name} while this is needed. Only if it is going for good`),
    })),
  );
}

/** Judges the list as the `argocd` reconciler would after the deletion: by Argo CD's rights and settings. */
async function argoListRisk(
  context: Context,
  config: DeletionConfig,
  secret: ClusterSecret,
  name: string,
): Promise<Risk> {
  const rights = new OptionalRights(0);
  const destination = {
    clusterRights: async () =>
      clusterRights(await findReviewer(context.api, rights, secret, config.argocd.serviceAccount)),
  };
  const impact = await readImpact(secret, secret.namespaces[0] !== name, { context, destination, rights, maxAgeMs: 0 });
  const pruned = willBePruned(secret, name);
  return {
    object: refTo(ClusterSecrets, secret),
    severity: pruned ? 'info' : impact.severity,
    message: sentences(
      `Argo CD's list of namespaces has ${name}, which would no longer exist.`,
      impact.consequence,
      pruned && 'Tenure, in enforce mode, then prunes the list.',
    ),
    remedy: sentences(ownerWarning(secret), removal(secret, [name], `Keep ${name}`, undefined, 'it')),
  };
}

function argoLists(context: Context, config: DeletionConfig, name: string): Promise<Risk[]> {
  const secrets = context
    .list(ClusterSecrets)
    .filter((secret) => secret.namespaces.includes(name) && meansThisCluster(secret, context.api.server));
  return Promise.all(secrets.map((secret) => argoListRisk(context, config, secret, name)));
}

/** The Temporal kinds are in the finalizer's manifest. A command's cache has the kinds of every service. */
function temporalUsers(context: Context, name: string): Risk[] {
  const links = [
    [TemporalClusters, TemporalNamespaces],
    [TemporalNamespaces, TemporalSchedules],
  ] as const;
  return links.flatMap(([kind, userKind]) => {
    const users = context
      .list(userKind)
      .filter(({ namespace, parent }) => namespace !== name && parent.namespace === name);
    return [...new Set(users.map(({ parent }) => parent.name))].flatMap((parentName) => {
      const id = { namespace: name, name: parentName };
      if (context.get<Identity>(kind, id).state === 'absent') return [];
      const own = users.filter(({ parent }) => parent.name === parentName);
      return {
        object: refTo(kind, id),
        message: `Other namespaces use it: ${userKind.kind} ${someOf(own.map(keyOf))}. The operator could no longer manage them.`,
        remedy: `Keep ${name} while those are needed. Deleting one of them can destroy what it stands for on the Temporal server. See them: ${command('kubectl', 'get', qualifiedPlural(userKind), '-A')}`,
      };
    });
  });
}

/** What is broken already, and would hold this deletion too. */
async function hangs(
  evidence: Evidence,
  live: RawNamespace,
  contents: Contents,
  { stuckAfter, finalizers }: DeletionConfig,
): Promise<Risk[]> {
  const { name, labels } = live.metadata;
  const held = new HeldObjects(evidence, new Catalogue(finalizers), live);
  const itself: Item = { type: Namespaces, object: live };
  const items = contents.byNamespace.get(name) ?? [];
  const withFinalizers = [itself, ...items].filter((item) => finalizersOf(item).length > 0);
  const overdue = items.filter(
    ({ object }) => evidence.context.now() - Date.parse(object.metadata.deletionTimestamp ?? '') >= stuckAfter,
  );
  // A protected claim goes once the deletion has removed its Pods, so only a Pod that does not go is a risk.
  const holding = (item: Item): Promise<Explained>[] =>
    isPod(item.type)
      ? [held.podCause(item)]
      : finalizersOf(item)
          .filter((each) => each !== CLAIM_PROTECTION)
          .map((each) => held.finalizerCause(item, each));
  const conversions = contents.failures
    .map(({ error }) => parseFailure(error.message))
    .flatMap((each) => (each.type === 'conversion' ? conversionCauses(evidence, each, contents) : []));
  const causes: Explained[] = [
    ...(await deadWebhooks(evidence, 'UPDATE', [itself], labels, 'finalize')),
    ...(await apiServiceCauses(evidence)),
    ...(await deadWebhooks(evidence, 'DELETE', [itself, ...items], labels)),
    ...(await deadWebhooks(evidence, 'UPDATE', withFinalizers, labels)),
    ...(await Promise.all(conversions)).flat(),
    ...(await Promise.all(overdue.flatMap(holding))),
  ];
  const refusal = await capsuleRefusal(evidence, live);
  return [
    ...causes.map((each) => ({ ...each, message: `Deleting ${name} would hang on this. ${each.message}` })),
    ...(refusal ? [refusal] : []),
  ];
}

/**
 * Tenure cannot tell by reading whether a webhook answers. It suspects one behind which another deletion already hangs.
 */
async function suspectWebhooks(evidence: Evidence, live: RawNamespace, stuckAfter: number): Promise<Risk[]> {
  const { context } = evidence;
  const needed = namespaceWebhooks(context, live).filter(({ covers }) => covers.includes('finalize'));
  if (needed.length === 0) return [];
  const overdue = terminating(context).filter((each) => terminatingMs(each, context.now()) >= stuckAfter);
  const silent = (await Promise.all(overdue.map(({ name }) => wholeNamespace(evidence, stuckAfter, name)))).flatMap(
    (each) => (each && !each.status?.conditions?.length ? each : []),
  );
  const risks: Risk[] = [];
  for (const each of needed) {
    const behind = silent
      .filter((other) => namespaceWebhooks(context, other).some(({ webhook }) => webhook === each.webhook))
      .map(({ metadata }) => metadata.name);
    if (behind.length > 0) {
      const symptom = `Deleting ${live.metadata.name} may hang, as ${someOf(behind)} did, with no condition written.`;
      risks.unshift(await suspectCause(evidence, each, live, symptom));
    } else if (!each.webhook.service && each.webhook.failsClosed) {
      const symptom = `Nothing shows that deleting ${live.metadata.name} would hang.`;
      risks.push({ ...(await suspectCause(evidence, each, live, symptom)), severity: 'info' });
    }
  }
  return risks;
}

/** What deleting a live namespace would hang, break or leave behind. Only `explain` asks. */
export const deletionRisks =
  (config: DeletionConfig, name: string): Check =>
  async (context) => {
    const { stuckAfter } = config;
    const namespace = context.get(Namespaces, { name });
    if (namespace.state !== 'found' || namespace.value.deletedAt) return {};
    const evidence = new Evidence(context);
    const contents = await contentsOf(evidence, stuckAfter, name);
    const live = await wholeNamespace(evidence, stuckAfter, name);
    if (!live) return {};
    const items = contents.byNamespace.get(name) ?? [];
    const risks = [
      ...(await hangs(evidence, live, contents, config)),
      ...references(context, name),
      ...(await suspectWebhooks(evidence, live, stuckAfter)),
      ...(await argoLists(context, config, name)),
      ...temporalUsers(context, name),
      ...(await finalizerRisks(evidence, new Catalogue(config.finalizers), namespace.value, items, stuckAfter)),
      ...(await unprotectedTenant(evidence, namespace.value, items)),
    ];
    const findings = oneForEachObject(risks).map(({ object, ...rest }): Finding =>
      finding('DeletionRisk', object, { ...rest, namespaces: [name] }),
    );
    return { findings, unchecked: evidence.unchecked };
  };
