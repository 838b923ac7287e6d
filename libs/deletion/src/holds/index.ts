// What the watcher takes from this library. It is apart from the index, so that the watcher loads no diagnosis.
export { Catalogue } from '../catalogue/catalogue';
export { isFollowed } from '../catalogue/leaks';
export { holdsInNamespace, holdsOn, otherControllers } from './holds';
