// Each export sets up one controller. `kubeloom add api` appends to this file.
export {};
