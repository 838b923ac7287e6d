import { Inject, Injectable } from '@nestjs/common';
import { indexOn, type Snapshot } from '@tenure/bus';
import { known } from '@tenure/errors';
import {
  belongsTo,
  Claims,
  Namespaces,
  projectionDigest,
  soleTenantOwner,
  Tenants,
  Volumes,
  type Namespace,
  type Volume,
} from '@tenure/events';
import type { ObjectId } from '@tenure/kube';
import { CONFIG, on, type Config, type Inspection, type Reconciler, type Verdict } from '@tenure/runtime';
import { labelChange, testedLabelChange } from './label-change';
import { labelRepair, tenantConflict } from './verdicts';

/** Kubernetes' volume binder writes to a volume just after it is made. Creation times have whole seconds. */
const BINDING_MS = 2000;

const byClaimNamespace = indexOn(Volumes, (volume) => [volume.claim?.namespace]);
const byTenant = indexOn(Namespaces, (namespace) => [soleTenantOwner(namespace)?.name]);

/** The Tenant's status is never asked: that it lags behind the namespace is the whole problem. */
function tenantOf(namespace: Namespace | undefined, cluster: Inspection): string | undefined {
  const owner = namespace && soleTenantOwner(namespace);
  const tenant = owner && known(cluster.get(Tenants, owner));
  return tenant && belongsTo(namespace, tenant) ? tenant.name : undefined;
}

/** The namespace and its Tenant, both read live. The Tenant that the view expects is read meanwhile, to save time. */
async function confirmedHome(
  home: ObjectId,
  expected: string,
  cluster: Inspection,
): Promise<{ namespace: Namespace; tenant: string } | undefined> {
  const [liveHome, liveExpected] = await Promise.all([
    cluster.confirm(Namespaces, home),
    cluster.confirm(Tenants, { name: expected }),
  ]);
  const namespace = known(liveHome);
  const owner = namespace && soleTenantOwner(namespace);
  const tenant = owner && known(owner.name === expected ? liveExpected : await cluster.confirm(Tenants, owner));
  return tenant && belongsTo(namespace, tenant) ? { namespace, tenant: tenant.name } : undefined;
}

/**
 * Whether the volume may have been made for an earlier namespace of the same name. Creation times have whole seconds.
 * A tie gets the benefit of the doubt only if its claim may be yet to come, since Capsule refuses that without the label.
 */
function mayPredate({ createdAt, claim }: Volume, namespace: Namespace): boolean {
  const older = Date.parse(namespace.createdAt) - Date.parse(createdAt);
  return older > 0 || (older === 0 && (claim?.uid !== undefined || namespace.deletedAt !== undefined));
}

/** Gives each volume the label of the Tenant that its claim's namespace belongs to. */
@Injectable()
export class VolumeLabels implements Reconciler {
  readonly name = 'volume';
  readonly subject = Volumes;
  readonly triggers = [
    on(Namespaces, ({ name }, view) => view.find(byClaimNamespace, name)),
    on(Tenants, (tenant, view) =>
      view
        .find(byTenant, tenant.name)
        .flatMap(({ name }) => view.find(byClaimNamespace, name))
        .filter(({ tenantLabel }) => tenantLabel !== tenant.name),
    ),
  ];

  /** A UID never comes back, and a volume changes once its claim has gone. So only a write needs a second look. */
  private readonly claimWasLive = new WeakMap<Volume, boolean>();

  constructor(@Inject(CONFIG) private readonly config: Config) {}

  isPlainlyHealthy({ claim, tenantLabel }: Volume, view: Snapshot): boolean {
    const home = claim && view.get(Namespaces, { name: claim.namespace });
    return !home || (home.state === 'found' && soleTenantOwner(home.value)?.name === tenantLabel);
  }

  async inspect(id: ObjectId, cluster: Inspection): Promise<Verdict> {
    const volume = known(cluster.get(Volumes, id));
    // A Released or Failed volume still names its old claim, and that name may now be someone else's.
    if (!volume?.claim || volume.phase || this.claimWasLive.get(volume) === false) return {};
    const home = { name: volume.claim.namespace };
    const seen = known(cluster.get(Namespaces, home));
    const expected = tenantOf(seen, cluster);
    if (!seen || expected === undefined || expected === volume.tenantLabel) return {};

    const mayLabel = volume.tenantLabel === undefined || this.config.pvLabel.overwrite;
    // A write under the version in view would nearly always lose to the binder.
    const isNew = mayLabel && cluster.acting && cluster.now() - Date.parse(volume.createdAt) < BINDING_MS;
    const [liveHome, liveVolume] = await Promise.all([
      mayLabel ? confirmedHome(home, expected, cluster) : { namespace: seen, tenant: expected },
      isNew && cluster.read(Volumes, id),
    ]);
    if (!liveHome || liveHome.tenant === volume.tenantLabel) return {};
    const { namespace, tenant } = liveHome;
    const proved = !(mayLabel && cluster.acting) && this.claimWasLive.get(volume);
    if (!proved && mayPredate(volume, namespace) && !(await this.hasLiveClaim(volume, cluster))) return {};
    if (!mayLabel) return { findings: [tenantConflict(volume, namespace, tenant)] };

    const latest = liveVolume ? known(liveVolume)?.object : volume;
    if (!latest || (isNew && projectionDigest(latest) !== projectionDigest(volume))) return this.inspect(id, cluster);
    // A command shows its change to a person first, so it keeps the short form.
    const change = (cluster.acting && !cluster.survey ? testedLabelChange : labelChange)(latest, tenant);
    // Only the wording needs the claim, and a service would read it for every unlabelled volume at every sweep.
    const claim = cluster.survey && volume.claim.name ? await cluster.confirm(Claims, volume.claim) : undefined;
    return { repairs: [labelRepair(latest, namespace, tenant, { change, claim })] };
  }

  private async hasLiveClaim(volume: Volume, cluster: Inspection): Promise<boolean> {
    if (!volume.claim?.uid || !volume.claim.name) return false;
    const live = known(await cluster.confirm(Claims, volume.claim))?.uid === volume.claim.uid;
    this.claimWasLive.set(volume, live);
    return live;
  }
}
