// The operators that Tenure does not ship. Tests and the benchmark take them by path.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fail } from './steps.mjs';

export const CAPSULE = {
  TENURE_TEST_CAPSULE: "Capsule's controller, built at 0.13.9 or 0.14.0",
  TENURE_TEST_CAPSULE_CHART: 'the folder of its Helm chart, at the same version',
};

export const TEMPORAL_OPERATOR = {
  TENURE_TEST_TEMPORAL_OPERATOR: 'temporal-operator, built at 0.22.0',
  TENURE_TEST_TEMPORAL_OPERATOR_CHART: 'the folder of its Helm chart, at the same version',
};

export const PROVIDER_KUBERNETES = {
  TENURE_TEST_PROVIDER_KUBERNETES: "Crossplane's provider-kubernetes, built at 1.2.1",
  TENURE_TEST_PROVIDER_KUBERNETES_CRDS: 'the folder of its CRDs, at the same version',
};

/** The environment, with each of these variables made an absolute path. Exits if one names nothing. */
export function withPaths(needs) {
  const env = { ...process.env };
  const missing = [];
  for (const [variable, what] of Object.entries(needs)) {
    const path = env[variable] && resolve(env.INIT_CWD ?? '.', env[variable]);
    if (!path) missing.push(`  ${variable} is not set. It is the path of ${what}.`);
    else if (!existsSync(path))
      missing.push(`  ${variable} is ${path}, which does not exist. It is the path of ${what}.`);
    else env[variable] = path;
  }
  if (missing.length > 0) fail(`This runs programs that Tenure does not ship:\n${missing.join('\n')}`);
  return env;
}
