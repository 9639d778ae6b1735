/** lon, lat, lon, lat … The last position joins the first. */
export type Ring = number[];

/** A shell, then its holes. */
export type Polygon = Ring[];
