// Preloaded in a process that plays a pod. It has no mounts, so reads of the ServiceAccount folder go to SERVICE_ACCOUNT_DIR.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const moved = (path) => (typeof path === 'string' ? path.replace(MOUNT, process.env.SERVICE_ACCOUNT_DIR) : path);

for (const name of ['readFileSync', 'existsSync', 'accessSync', 'statSync']) {
  const original = fs[name];
  fs[name] = (path, ...rest) => original(moved(path), ...rest);
}
syncBuiltinESMExports();
