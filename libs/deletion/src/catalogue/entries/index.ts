import clouds from './clouds.json' with { type: 'json' };
import crossplane from './crossplane.json' with { type: 'json' };
import databases from './databases.json' with { type: 'json' };
import gitops from './gitops.json' with { type: 'json' };
import kubernetes from './kubernetes.json' with { type: 'json' };
import machines from './machines.json' with { type: 'json' };
import platform from './platform.json' with { type: 'json' };
import secrets from './secrets.json' with { type: 'json' };
import storage from './storage.json' with { type: 'json' };
import tenancy from './tenancy.json' with { type: 'json' };

/** The first entry that matches counts, so within a file the more specific entry stands first. */
export const shipped: unknown[] = [
  kubernetes,
  storage,
  gitops,
  crossplane,
  clouds,
  machines,
  databases,
  tenancy,
  secrets,
  platform,
].flat();
