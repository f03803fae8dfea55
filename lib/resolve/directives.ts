// The directives of a strategic merge patch.
export const PATCH = "$patch";
export const RETAIN_KEYS = "$retainKeys";
/** These two are followed by the name of the list that they act on. */
export const SET_ORDER = "$setElementOrder/";
export const DELETE_VALUES = "$deleteFromPrimitiveList/";

export function isDirective(key: string): boolean {
  return key === PATCH || key === RETAIN_KEYS || key.startsWith(SET_ORDER) || key.startsWith(DELETE_VALUES);
}
