import type { Manifest } from '@tenure/sandbox';

/** How the deletion of a thing goes. `slow` takes 6 to 18 s, and `failing` is refused until the test heals it. */
export type Health = 'healthy' | 'slow' | 'failing' | 'stopped';

/** Something in a cloud, and the object that stands for it. Both have this name. */
export interface Thing {
  namespace: string;
  name: string;
  health: Health;
  /** Its object has a policy that keeps it. */
  retained: boolean;
  /** The credentials for it are in its own namespace, and so are deleted with that namespace. */
  ownCredentials: boolean;
}

/** An operator, played or real, with the cloud that says what is truly left. */
export interface Operator {
  title: string;
  finalizer: string;
  /** Its user name in the API server's audit log. */
  user: string;
  /** Creates the object, and resolves once the operator has made the thing and added its finalizer. */
  create(thing: Thing): Promise<Manifest>;
  /** Whether the cloud has the thing, and is not deleting it. */
  isLeft(thing: Thing): Promise<boolean>;
  /** Lets the deletion of a `failing` thing succeed from now on. */
  heal(thing: Thing): Promise<void>;
  /** Starts or stops it, and writes the status of its Deployment to match. */
  setRunning(running: boolean): Promise<void>;
}
