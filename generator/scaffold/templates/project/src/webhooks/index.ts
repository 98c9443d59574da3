// Each export registers some webhooks. `kubeloom add webhook` appends to this file.
export {};
