//! The effects and roles of the built-in ops. TensorFlow's signatures say only whether an op is
//! stateful.

use crate::{Effects, Flow, Role};

/// A function that looks an op up by name, and for tests the names that it knows.
macro_rules! table {
    (fn $lookup:ident -> $type:ty, $names:ident; $($($op:literal)+ => $value:expr;)+) => {
        pub fn $lookup(op: &str) -> Option<$type> {
            match op {
                $($($op)|+ => Some($value),)+
                _ => None,
            }
        }

        #[cfg(test)]
        const $names: &[&str] = &[$($($op,)+)+];
    };
}

table! {
    fn effects -> Effects, WITH_EFFECTS;

    // Arguments, references that are handed on, and ops whose effects are those of their functions.
    "_Arg" "RefEnter" "RefExit" "RefIdentity" "RefMerge" "RefNextIteration" "RefSelect" "RefSwitch"
    "DebugGradientRefIdentity" "Case" "If" "StatefulPartitionedCall" "While" "_If" "_While"
    "XlaDequantize" "XlaIf" "XlaLaunch" "XlaWhile"
    => Effects::NONE;

    // Variables.
    "VarHandleOp" "Variable" "VariableV2" "_VarHandlesOp" => Effects::FINDS_VARIABLE;
    "IsVariableInitialized" "ReadVariableOp" "ResourceGather" "ResourceGatherNd"
    "VarIsInitializedOp" "VariableShape" "_ReadVariablesOp" "ReadVariableXlaSplitND"
    "_FrozenReference" "_FrozenVariable"
    => Effects::READS;
    "Assign" "AssignAdd" "AssignSub" "AssignAddVariableOp" "AssignSubVariableOp" "AssignVariableOp"
    "CountUpTo" "ResourceCountUpTo" "DestroyTemporaryVariable" "StridedSliceAssign"
    "ResourceStridedSliceAssign" "SdcaShrinkL1" "ScatterAdd" "ScatterDiv" "ScatterMax" "ScatterMin"
    "ScatterMul" "ScatterNdAdd" "ScatterNdMax" "ScatterNdMin" "ScatterNdSub" "ScatterNdUpdate"
    "ScatterSub" "ScatterUpdate" "ResourceScatterAdd" "ResourceScatterDiv" "ResourceScatterMax"
    "ResourceScatterMin" "ResourceScatterMul" "ResourceScatterNdAdd" "ResourceScatterNdMax"
    "ResourceScatterNdMin" "ResourceScatterNdSub" "ResourceScatterNdUpdate" "ResourceScatterSub"
    "ResourceScatterUpdate" "AssignVariableXlaConcatND"
    => Effects::READS | Effects::WRITES_VARIABLE;
    "DestroyResourceOp" => Effects::WRITES | Effects::WRITES_VARIABLE;

    // Optimisers.
    "ApplyAdaMax" "ApplyAdadelta" "ApplyAdagrad" "ApplyAdagradDA" "ApplyAdagradV2" "ApplyAdam"
    "ApplyAddSign" "ApplyCenteredRMSProp" "ApplyFtrl" "ApplyFtrlV2" "ApplyGradientDescent"
    "ApplyMomentum" "ApplyPowerSign" "ApplyProximalAdagrad" "ApplyProximalGradientDescent"
    "ApplyRMSProp" "ResourceApplyAdaMax" "ResourceApplyAdadelta" "ResourceApplyAdagrad"
    "ResourceApplyAdagradDA" "ResourceApplyAdagradV2" "ResourceApplyAdam" "ResourceApplyAddSign"
    "ResourceApplyCenteredRMSProp" "ResourceApplyFtrl" "ResourceApplyFtrlV2"
    "ResourceApplyGradientDescent" "ResourceApplyMomentum" "ResourceApplyPowerSign"
    "ResourceApplyProximalAdagrad" "ResourceApplyProximalGradientDescent" "ResourceApplyRMSProp"
    "ResourceApplyAdamWithAmsgrad" "ResourceApplyKerasMomentum" "SparseApplyAdadelta"
    "SparseApplyAdagrad" "SparseApplyAdagradDA" "SparseApplyAdagradV2" "SparseApplyCenteredRMSProp"
    "SparseApplyFtrl" "SparseApplyFtrlV2" "SparseApplyMomentum" "SparseApplyProximalAdagrad"
    "SparseApplyProximalGradientDescent" "SparseApplyRMSProp" "ResourceSparseApplyAdadelta"
    "ResourceSparseApplyAdagrad" "ResourceSparseApplyAdagradDA" "ResourceSparseApplyAdagradV2"
    "ResourceSparseApplyCenteredRMSProp" "ResourceSparseApplyFtrl" "ResourceSparseApplyFtrlV2"
    "ResourceSparseApplyMomentum" "ResourceSparseApplyProximalAdagrad"
    "ResourceSparseApplyProximalGradientDescent" "ResourceSparseApplyRMSProp"
    "ResourceSparseApplyKerasMomentum" => Effects::READS | Effects::WRITES_VARIABLE;

    // Generators whose state is a variable.
    "RngReadAndSkip" "RngSkip" "StatefulRandomBinomial" "StatefulStandardNormal"
    "StatefulStandardNormalV2" "StatefulTruncatedNormal" "StatefulUniform" "StatefulUniformFullInt"
    "StatefulUniformInt" => Effects::READS | Effects::WRITES_VARIABLE;

    // Generators whose state is the node's, and the clock.
    "Multinomial" "NonDeterministicInts" "ParameterizedTruncatedNormal" "RandomCrop" "RandomGamma"
    "RandomPoisson" "RandomPoissonV2" "RandomShuffle" "RandomStandardNormal" "RandomUniform"
    "RandomUniformInt" "TruncatedNormal" "SampleDistortedBoundingBox" "SampleDistortedBoundingBoxV2"
    "Timestamp" "AllCandidateSampler" "FixedUnigramCandidateSampler"
    "LearnedUnigramCandidateSampler" "LogUniformCandidateSampler"
    "ThreadUnsafeUnigramCandidateSampler" "UniformCandidateSampler" => Effects::RANDOM;

    // Checks, and ops that are stateful only so that they are not folded.
    "Assert" "CheckNumerics" "CheckNumericsV2" "DeepCopy" "DeviceIndex" "Empty" "GuaranteeConst"
    "StatelessRandomGetAlg" "_ShapeAssertion" "CudnnRNN" "CudnnRNNV2" "CudnnRNNV3" "Abort"
    "FileSystemSetConfiguration" "SyncDevice" => Effects::MAY_FAIL;

    // Ops that describe a dataset. Its work is done by those that ask for elements.
    "CSVDataset" "CSVDatasetV2" "CacheDatasetV2" "ExperimentalCSVDataset"
    "ExperimentalGroupByReducerDataset" "ExperimentalMatchingFilesDataset"
    "ExperimentalRandomDataset" "ExperimentalThreadPoolDataset" "FixedLengthRecordDataset"
    "FixedLengthRecordDatasetV2" "GeneratorDataset" "GroupByReducerDataset" "ListDataset"
    "MatchingFilesDataset" "RandomDataset" "RandomDatasetV2" "RangeDataset"
    "ShuffleAndRepeatDatasetV2" "ShuffleDatasetV2" "ShuffleDatasetV3" "SparseTensorSliceDataset"
    "TFRecordDataset" "TFRecordDatasetV2" "TensorDataset" "TensorSliceDataset" "TextLineDataset"
    "ThreadPoolDataset" "GlobalShuffleDataset" "DatasetFromGraph" => Effects::MAY_FAIL;

    // Ops that ask for elements, or begin or end a pass.
    "DatasetToSingleElement" "DatasetToTFRecord" "ExperimentalDatasetToTFRecord" "DeleteIterator"
    "DeleteMultiDeviceIterator" "InitializeTableFromDataset" "IteratorGetNext"
    "IteratorGetNextAsOptional" "IteratorGetNextSync" "MakeIterator"
    "MultiDeviceIteratorGetNextFromShard" "MultiDeviceIteratorInit" "OneShotIterator"
    "DeserializeIterator" "SerializeIterator" "GetElementAtIndex" "IteratorGetModelProto"
    "ReduceDataset" => Effects::READS | Effects::WRITES | Effects::RUNS_STORED;

    // Ops that make a resource, or find one.
    "AnonymousHashTable" "AnonymousIterator" "AnonymousIteratorV2" "AnonymousIteratorV3"
    "AnonymousMemoryCache" "AnonymousMultiDeviceIterator" "AnonymousMultiDeviceIteratorV3"
    "AnonymousMutableDenseHashTable" "AnonymousMutableHashTable"
    "AnonymousMutableHashTableOfTensors" "AnonymousRandomSeedGenerator" "AnonymousSeedGenerator"
    "Barrier" "ConditionalAccumulator" "ResourceConditionalAccumulator"
    "SparseConditionalAccumulator" "DummyMemoryCache" "DummySeedGenerator"
    "ExperimentalThreadPoolHandle" "ThreadPoolHandle" "MultiDeviceIterator" "MutexV2"
    "SummaryWriter" "TemporaryVariable" "FIFOQueue" "FIFOQueueV2" "PaddingFIFOQueue"
    "PaddingFIFOQueueV2" "PriorityQueue" "PriorityQueueV2" "RandomShuffleQueue"
    "RandomShuffleQueueV2" "FixedLengthRecordReader" "FixedLengthRecordReaderV2" "IdentityReader"
    "IdentityReaderV2" "TFRecordReader" "TFRecordReaderV2" "TextLineReader" "TextLineReaderV2"
    "WholeFileReader" "WholeFileReaderV2" "HashTable" "HashTableV2" "MutableDenseHashTable"
    "MutableDenseHashTableV2" "MutableHashTable" "MutableHashTableV2" "MutableHashTableOfTensors"
    "MutableHashTableOfTensorsV2" "Iterator" "IteratorV2" "Stack" "StackV2" "TensorArray"
    "TensorArrayV2" "TensorArrayV3" "TensorArrayGrad" "TensorArrayGradV2" "TensorArrayGradV3"
    "TensorArrayGradWithShape" => Effects::WRITES;

    // Ops that look at a resource or a file.
    "AccumulatorNumAccumulated" "ResourceAccumulatorNumAccumulated" "BarrierIncompleteSize"
    "BarrierReadySize" "DisableCopyOnRead" "ExperimentalIteratorGetDevice" "IteratorGetDevice"
    "MultiDeviceIteratorFromStringHandle" "FakeQueue" "GetSessionTensor" "LoadAndRemapMatrix"
    "MapIncompleteSize" "MapSize" "OrderedMapIncompleteSize" "OrderedMapSize" "StageSize" "Restore"
    "RestoreSlice" "RestoreV2" "TensorArraySize" "TensorArraySizeV3" "IteratorFromStringHandle"
    "IteratorFromStringHandleV2" "LookupTableExport" "LookupTableExportV2" "LookupTableFind"
    "LookupTableFindV2" "LookupTableSize" "LookupTableSizeV2" "QueueIsClosed" "QueueIsClosedV2"
    "QueueSize" "QueueSizeV2" "ReaderNumRecordsProduced" "ReaderNumRecordsProducedV2"
    "ReaderNumWorkUnitsCompleted" "ReaderNumWorkUnitsCompletedV2" "ReaderSerializeState"
    "ReaderSerializeStateV2" => Effects::READS | Effects::MAY_FAIL;

    // Ops that change a resource or a file, and never wait.
    "AccumulatorApplyGradient" "AccumulatorSetGlobalStep" "ResourceAccumulatorApplyGradient"
    "ResourceAccumulatorSetGlobalStep" "SparseAccumulatorApplyGradient" "AddManySparseToTensorsMap"
    "AddSparseToTensorsMap" "TakeManySparseFromTensorsMap" "BarrierClose" "BarrierInsertMany"
    "ConsumeMutexLock" "DeleteMemoryCache" "DeleteRandomSeedGenerator" "DeleteSeedGenerator"
    "DeleteSessionTensor" "IteratorToStringHandle" "MultiDeviceIteratorToStringHandle"
    "LookupTableRemoveV2" "MapClear" "OrderedMapClear" "StageClear" "GetSessionHandle"
    "GetSessionHandleV2" "InitializeTable" "InitializeTableV2" "InitializeTableFromTextFile"
    "InitializeTableFromTextFileV2" "LookupTableImport" "LookupTableImportV2" "LookupTableInsert"
    "LookupTableInsertV2" "QueueClose" "QueueCloseV2" "ReaderReset" "ReaderResetV2"
    "ReaderRestoreState" "ReaderRestoreStateV2" "StackClose" "StackCloseV2" "StackPop" "StackPopV2"
    "StackPush" "StackPushV2" "TensorArrayClose" "TensorArrayCloseV3" "TensorArrayConcat"
    "TensorArrayConcatV3" "TensorArrayGather" "TensorArrayGatherV3" "TensorArrayRead"
    "TensorArrayReadV3" "TensorArrayScatter" "TensorArrayScatterV3" "TensorArraySplit"
    "TensorArraySplitV3" "TensorArrayWrite" "TensorArrayWriteV3" "TensorArrayPack"
    "TensorArrayUnpack" "DebugIdentityV2" "DebugIdentityV3" "Print" "PrintV2" "MergeV2Checkpoints"
    "Save" "SaveSlices" "SaveV2" "WriteFile" "CloseSummaryWriter" "CreateSummaryFileWriter"
    "FlushSummaryWriter" "ImportEvent" "WriteAudioSummary" "WriteGraphSummary"
    "WriteHistogramSummary" "WriteImageSummary" "WriteRawProtoSummary" "WriteScalarSummary"
    "WriteSummary" "Send" "_HostSend" "_Send" "RecordInput" => Effects::READS | Effects::WRITES;

    // Ops that may wait for an element, for room, for a lock or for a peer.
    "QueueDequeue" "QueueDequeueV2" "QueueDequeueMany" "QueueDequeueManyV2" "QueueDequeueUpTo"
    "QueueDequeueUpToV2" "QueueEnqueue" "QueueEnqueueV2" "QueueEnqueueMany" "QueueEnqueueManyV2"
    "ReaderRead" "ReaderReadV2" "ReaderReadUpTo" "ReaderReadUpToV2" "AccumulatorTakeGradient"
    "ResourceAccumulatorTakeGradient" "SparseAccumulatorTakeGradient" "BarrierTakeMany" "MutexLock"
    "Stage" "StagePeek" "Unstage" "MapPeek" "MapStage" "MapUnstage" "MapUnstageNoKey"
    "OrderedMapPeek" "OrderedMapStage" "OrderedMapUnstage" "OrderedMapUnstageNoKey" "Recv"
    "_HostRecv" "_Recv" "CollectiveAllToAllV2" "CollectiveAllToAllV3" "CollectiveAssignGroupV2"
    "CollectiveBcastRecv" "CollectiveBcastRecvV2" "CollectiveBcastSend" "CollectiveBcastSendV2"
    "CollectiveGather" "CollectiveGatherV2" "CollectiveInitializeCommunicator" "CollectiveReduce"
    "CollectiveReduceScatterV2" "CollectiveReduceV2" "CollectiveReduceV3"
    => Effects::READS | Effects::WRITES | Effects::WAITS;

    // Stored datasets, and the statistics of datasets.
    "ListSnapshotChunksDataset" "SaveDatasetV2" "SetStatsAggregatorDataset"
    "ExperimentalSetStatsAggregatorDataset" => Effects::MAY_FAIL;
    "LoadDataset" "StatsAggregatorSummary" "ExperimentalStatsAggregatorSummary"
    => Effects::READS | Effects::MAY_FAIL;
    "SaveDataset" => Effects::READS | Effects::WRITES | Effects::RUNS_STORED;
    "StatsAggregatorHandle" "StatsAggregatorHandleV2" "ExperimentalStatsAggregatorHandle"
    => Effects::WRITES;
    "StatsAggregatorSetSummaryWriter" => Effects::READS | Effects::WRITES;

    // Tokenizers and forests, whose models are resources.
    "SentencepieceOp" "SimpleMLCreateModelResource" => Effects::WRITES;
    "SimpleMLLoadModelFromPath" "SimpleMLLoadModelFromPathWithHandle"
    => Effects::READS | Effects::WRITES;
    "SentencepieceDetokenizeOp" "SentencepieceIdToStringOp" "SentencepieceStringToIdOp"
    "SentencepieceTokenizeOp" "SentencepieceTokenizeWithOffsetsOp" "SentencepieceVocabSizeOp"
    "SimpleMLInferenceLeafIndexOpWithHandle" "SimpleMLInferenceOp" "SimpleMLInferenceOpWithHandle"
    "WordpieceTokenizeWithOffsets" => Effects::READS | Effects::MAY_FAIL;

    // A module may draw random numbers, and assert its shapes.
    "XlaCallModule" => Effects::MAY_FAIL | Effects::RANDOM;

    // Ops that wait for other runs' requests.
    "Batch" "BatchFunction" "Unbatch" "UnbatchGrad" => Effects::WAITS;
}

/// Whether the op has state that its signature does not declare.
pub fn has_unmarked_state(op: &str) -> bool {
    matches!(op, "Batch" | "BatchFunction" | "Unbatch" | "UnbatchGrad")
        || matches!(op, "Abort" | "DatasetFromGraph" | "GetElementAtIndex")
}

table! {
    fn role -> Role, WITH_ROLES;

    "Placeholder" "PlaceholderV2" "_Arg" => Role::Input;
    "Identity" "IdentityN" "PlaceholderWithDefault" "PreventGradient" "StopGradient"
    "XlaClusterOutput" "XlaOptimizationBarrier" "XlaSharding" => Role::Identity;
    "Bitcast" "CheckNumerics" "CheckNumericsV2" "EnsureShape" "ExpandDims" "GuaranteeConst" "Print"
    "RefIdentity" "Reshape" "Squeeze" "_EagerConst" => Role::View;
    "InplaceAdd" "InplaceSub" "InplaceUpdate" "TensorListPopBack" "TensorListPushBack"
    "TensorListScatterIntoExistingList" "TensorListSetItem" "TensorMapErase" "TensorMapInsert"
    "TensorScatterAdd" "TensorScatterMax" "TensorScatterMin" "TensorScatterSub"
    "TensorScatterUpdate" "TensorStridedSliceUpdate" "XlaDynamicUpdateSlice" "XlaScatter"
    "_XlaVariadicScatter" => Role::Update;
    "VarHandleOp" "Variable" "VariableV2" "_VarHandlesOp" => Role::Variable;
    "Switch" "RefSwitch" "_SwitchN" => Role::Flow(Flow::Switch);
    "Merge" "RefMerge" "_XlaMerge" => Role::Flow(Flow::Merge);
    "Enter" "RefEnter" => Role::Flow(Flow::Enter);
    "Exit" "RefExit" => Role::Flow(Flow::Exit);
    "NextIteration" "RefNextIteration" => Role::Flow(Flow::NextIteration);
    "ControlTrigger" => Role::ControlTrigger;
    "PartitionedCall" "StatefulPartitionedCall" => Role::Call;
    "Case" "If" "StatelessCase" "StatelessIf" "XlaIf" => Role::Branch;
    "StatelessWhile" "While" "XlaWhile" => Role::Loop;
    "XlaCallModule" => Role::Module;
    "Send" "_HostSend" "_Send" => Role::Send;
    "Recv" "_HostRecv" "_Recv" => Role::Recv;
    "QueueEnqueue" "QueueEnqueueV2" "QueueEnqueueMany" "QueueEnqueueManyV2" "BarrierInsertMany"
    "ResourceAccumulatorApplyGradient" "SparseAccumulatorApplyGradient" "AccumulatorApplyGradient"
    => Role::Enqueue;
    "QueueDequeue" "QueueDequeueV2" "QueueDequeueMany" "QueueDequeueManyV2" "QueueDequeueUpTo"
    "QueueDequeueUpToV2" "BarrierTakeMany" "ResourceAccumulatorTakeGradient"
    "SparseAccumulatorTakeGradient" "AccumulatorTakeGradient" => Role::Dequeue;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::OpDef;

    #[test]
    fn the_tables_name_real_ops() {
        let unknown: Vec<_> =
            WITH_ROLES.iter().filter(|name| OpDef::find(name).is_none()).collect();
        assert!(unknown.is_empty(), "{unknown:?}");
        let has_state = |name: &str| OpDef::find(name).is_some_and(OpDef::has_state);
        let never_consulted: Vec<_> = WITH_EFFECTS.iter().filter(|name| !has_state(name)).collect();
        assert!(never_consulted.is_empty(), "{never_consulted:?}");
    }

    #[test]
    fn an_op_that_declares_nothing_has_every_effect_or_none() {
        assert_eq!(OpDef::named("RemoteCall").unwrap().effects(), Effects::ALL);
        assert_eq!(OpDef::named("AddV2").unwrap().effects(), Effects::NONE);
    }

    #[test]
    fn an_op_that_talks_to_other_devices_may_wait() {
        let talkers = OpDef::all().filter(|op| op.is_distributed_communication && op.has_state());
        let hasty = talkers.filter(|op| {
            !matches!(op.role(), Some(Role::Send | Role::Call)) && !op.effects().may_wait()
        });
        assert_eq!(hasty.map(|op| op.name).collect::<Vec<_>>(), [""; 0]);
    }
}
