import { lookUp } from '@tenure/errors';
import { ApiServices, Namespaces, Tenants, type Kind } from '@tenure/events';
import { uniqueBy } from '@tenure/findings';
import { qualifiedPlural } from '@tenure/kube';
import { Catalogue } from '../../catalogue/catalogue';
import { isKnownToGuard } from '../../catalogue/deleting';
import { WEBHOOK_KINDS } from '../../causes/webhooks';
import type { RawNamespace } from '../../read/contents';
import { Evidence } from '../../read/evidence';
import { gapsIn } from '../../read/every-kind';
import { isDeleting } from '../../read/item';
import type { DeletionConfig } from '../../settings';
import { workloadsOfDriver } from '../drivers';
import type { NamespaceFacts } from '../facts';
import type { ForecastOptions } from '../types';
import { gatherContinuations } from './continuations';
import { gatherDeployers, gatherRemakers } from './deployers';
import { gatherAdmitted, gatherFaults, gatherSuspects } from './faults';
import { Gatherer } from './gatherer';
import { gatherHolds } from './holds';
import { takeInventory } from './inventory';
import { gatherArgoLists, gatherHelmObjects, gatherReferrers, gatherTemporal, gatherTenancy } from './neighbours';
import { gatherOperators } from './operators';
import { gatherOwned } from './owned';
import { gatherSharedSettings } from './shared-settings';
import { gatherVolumes } from './volumes';

/** The causes read these from the cache. */
const CACHED: Kind[] = [Namespaces, Tenants, ApiServices, ...WEBHOOK_KINDS];

/** An operator puts its finalizer on these only beside an object of its own kinds, and those kinds tell of it. */
const ACCESSORIES = /^(secrets|configmaps|serviceaccounts|pods|.*\.rbac\.authorization\.k8s\.io)$/;

/** Reads all that a forecast is decided on. A read that fails is recorded in the facts, and never thrown. */
export async function gather(
  { context }: Evidence,
  namespace: RawNamespace,
  config: DeletionConfig,
  { going, together = [] }: Pick<ForecastOptions, 'going' | 'together'>,
): Promise<NamespaceFacts> {
  const { stuckAfter } = config;
  // Namespaces of one command share their reads through the context, but each has its own list of what was unchecked.
  const evidence = new Evidence(context);
  const catalogue = new Catalogue(config.finalizers);
  const gatherer = new Gatherer(evidence, catalogue, namespace.metadata.name);
  const [inventory] = await Promise.all([
    takeInventory(gatherer, together),
    ...CACHED.map((kind) => gatherer.cached(kind)),
  ]);
  const { items } = inventory;
  const holds = await gatherHolds(gatherer, items, stuckAfter);
  const volumes = await gatherVolumes(gatherer, items);
  const ownVolumes = volumes.volumes.filter(({ volume }) => volume.claim?.namespace === gatherer.name);
  const holdsAny =
    holds.length > 0 ||
    ownVolumes.some(({ deletionSecret }) => deletionSecret?.namespace === gatherer.name) ||
    [...new Set(ownVolumes.flatMap(({ driver }) => driver ?? []))].some(
      (driver) => workloadsOfDriver(driver, { items, ...volumes }).length > 0,
    );

  const [caller, deployers, remadeBy, continuations, referrers, operators, owned] = await Promise.all([
    holdsAny || inventory.failures.length > 0 ? lookUp(context.api.whoAmI()) : undefined,
    holdsAny ? gatherDeployers(gatherer, inventory) : [],
    holdsAny ? gatherRemakers(gatherer, inventory) : new Map<never, never>(),
    gatherContinuations(gatherer, holds),
    gatherReferrers(gatherer, items),
    gatherOperators(gatherer, items),
    gatherOwned(gatherer, namespace, going),
  ]);
  const [sharedSettings, helmObjects, argoLists, temporal, tenancy, faults, suspects, admitted] = await Promise.all([
    gatherSharedSettings(
      gatherer,
      [...holds, ...continuations.continuations].map(({ item }) => item),
    ),
    gatherHelmObjects(gatherer, items),
    gatherArgoLists(gatherer, config),
    gatherTemporal(gatherer, items),
    gatherTenancy(gatherer, namespace),
    gatherFaults(gatherer, namespace, inventory, stuckAfter),
    gatherSuspects(evidence, namespace, stuckAfter),
    gatherAdmitted(
      gatherer,
      namespace,
      items.filter((item) => !isDeleting(item)),
    ),
  ]);
  return {
    ...{ namespace, items, holds, deployers, remadeBy, ...continuations, referrers, operators, owned, ...volumes },
    ...{ sharedSettings, helmObjects, argoLists, temporal, tenancy, faults, suspects, admitted },
    now: context.now(),
    caller: caller?.state === 'found' ? caller.value : undefined,
    unlisted: inventory.failures.map((each) => ({
      ...each,
      guards: !ACCESSORIES.test(qualifiedPlural(each.type)) && catalogue.entriesOn(each.type).some(isKnownToGuard),
    })),
    unchecked: uniqueBy(
      [...gapsIn(inventory, gatherer.name), ...gatherer.unchecked, ...evidence.unchecked],
      ({ what }) => what,
    ),
    blindSpots: [...gatherer.blindSpots],
    failures: gatherer.failures,
  };
}
