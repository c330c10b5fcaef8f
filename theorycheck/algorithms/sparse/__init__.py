"""Planning in a `SparseMDP`, in memory that is proportional to its transitions."""
