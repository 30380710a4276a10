// Runs the SavedModel that is its argument, importing the library by TensorFlow.NET's name for it.
using System;
using System.Runtime.InteropServices;

static unsafe class NuGetClient
{
    const string Library = "tensorflow";
    const int Float = 1;

    record struct Output(nint Operation, int Index);

    [DllImport(Library)] static extern nint FF_Version();
    [DllImport(Library)] static extern nint TF_NewStatus();
    [DllImport(Library)] static extern int TF_GetCode(nint status);
    [DllImport(Library)] static extern nint TF_Message(nint status);
    [DllImport(Library)] static extern nint TF_NewGraph();
    [DllImport(Library)] static extern nint TF_GraphOperationByName(nint graph, string name);
    [DllImport(Library)] static extern nint TF_NewSessionOptions();
    [DllImport(Library)] static extern float* TF_TensorData(nint tensor);

    [DllImport(Library)]
    static extern nint TF_AllocateTensor(int type, long[] dims, int rank, nint size);

    [DllImport(Library)]
    static extern nint TF_LoadSessionFromSavedModel(nint options, nint runOptions, string path,
        string[] tags, int tagCount, nint graph, nint metaGraph, nint status);

    [DllImport(Library)]
    static extern void TF_SessionRun(nint session, nint runOptions, Output[] inputs, nint[] values,
        int inputCount, in Output output, out nint result, int outputCount, nint targets,
        int targetCount, nint metadata, nint status);

    static nint Tensor(long[] dims, float[] values)
    {
        var tensor = TF_AllocateTensor(Float, dims, dims.Length, values.Length * sizeof(float));
        values.CopyTo(new Span<float>(TF_TensorData(tensor), values.Length));
        return tensor;
    }

    static void Check(nint status)
    {
        if (TF_GetCode(status) != 0)
            throw new Exception(Marshal.PtrToStringUTF8(TF_Message(status)));
    }

    static void Main(string[] arguments)
    {
        Console.WriteLine($"ferroflow {Marshal.PtrToStringUTF8(FF_Version())}");
        nint status = TF_NewStatus(), graph = TF_NewGraph();
        var session = TF_LoadSessionFromSavedModel(
            TF_NewSessionOptions(), 0, arguments[0], ["serve"], 1, graph, 0, status);
        Check(status);

        Output Find(string name) => new(TF_GraphOperationByName(graph, name), 0);
        TF_SessionRun(session, 0, [Find("features"), Find("offset")],
            [Tensor([1, 2], [10, -2]), Tensor([], [0.5f])], 2, Find("add"), out var y, 1,
            0, 0, 0, status);
        Check(status);
        Console.WriteLine($"y = {*TF_TensorData(y)}");
    }
}
